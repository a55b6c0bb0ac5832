// Marks a heading as the one that sorts, and returns 1 for rising or -1 for falling.
function turn(heading, fallingFirst) {
  const was = heading.getAttribute("aria-sort");
  const falling = was ? was === "ascending" : fallingFirst;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", falling ? "descending" : "ascending");
  return falling ? -1 : 1;
}

function sortRows(body, heading) {
  const sign = turn(heading, false);
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const figure = (row) => parseFloat(text(row).replace("∞", "Infinity").replace(/^< .*/, "0").replaceAll(",", ""));
  const isText = heading.classList.contains("text");
  const compare = isText
    ? (one, other) => collator.compare(text(one), text(other))
    : (one, other) => figure(one) - figure(other) || 0;
  const blank = (row) => (isText ? !text(row).trim() : Number.isNaN(figure(row)));
  const emptyLast = (one, other) => blank(one) - blank(other);
  for (const row of [...body.rows].sort((a, b) => emptyLast(a, b) || sign * compare(a, b))) body.append(row);
}

// A button is blank in the headings that a print-out repeats, so there the style writes the title.
function sortOnClick(heading, onclick) {
  heading.dataset.title = heading.textContent;
  heading.replaceChildren(element("button", { onclick }, heading.textContent));
}

for (const heading of document.querySelectorAll(".sortable thead tr:last-child th")) {
  sortOnClick(heading, () => sortRows(heading.closest("table").tBodies[0], heading));
}

// On a narrow screen a row is a block, in which each cell says what it is.
for (const table of document.querySelectorAll("table.stacked:has(td), .scroll > .sortable")) {
  const [upper, lower] = [table.tHead.firstElementChild, table.tHead.lastElementChild];
  const groups = upper === lower ? [] : [...upper.cells].flatMap((cell) => Array(cell.colSpan).fill(cell.textContent));
  const titles = [...lower.cells].map((heading, at) => `${groups[at] ?? ""} ${heading.textContent}`.trim());
  for (const cell of table.querySelectorAll("td")) cell.dataset.label = titles[cell.cellIndex];
}

// A table that does not fit is stacked. What still scrolls must be within reach of the keyboard.
const reachable = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.scrollWidth > target.clientWidth) target.querySelector(".sortable")?.classList.add("stacked");
    if (target.scrollWidth > target.clientWidth) target.tabIndex = 0;
    else target.removeAttribute("tabindex");
  }
});
for (const box of document.querySelectorAll(".scroll")) reachable.observe(box);

addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const each of folded) each.open = true;
  addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)), { once: true });
});

// A table of rules that sorts and filters. On a screen, only one page of it is in the document.
const PAGE = 25;
const MOST_PRINTED = 10000;
const listings = {};

function saveFile(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain;charset=utf-8" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// A spreadsheet must not take a user's text for a formula.
function sheetCell(text, separator) {
  if (/^[-+]?[\d,]*\.?\d+%?$/.test(text)) return text.replaceAll(",", "");
  const inert = /^\s*[=+\-@]|^[\t\r]/.test(text) ? `'${text}` : text;
  return /["\n\r]/.test(inert) || inert.includes(separator) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

class Listing {
  // `first` is a column to put before the others.
  constructor(root, rules, kept, first) {
    const all = [first, ...columnsOf(rules, kept)].filter(Boolean);
    Object.assign(this, { root, rules, kept, all, columns: all.filter(({ under }) => !under) });
    this.order = this.given = new Uint32Array(rules.size).map((_, rule) => rule);
    [this.input, this.page] = root.querySelectorAll(".bar input");
    this.input.oninput = () => this.later(() => this.find(), 120);
    this.page.onchange = () => this.show((Math.round(this.page.value) - 1) * PAGE);
    const actions = {
      previous: () => this.show(this.first - PAGE),
      next: () => this.show(this.first + PAGE),
      copy: () => this.copy(),
      save: () => saveFile(`${root.id}.csv`, `\ufeff${this.asText(",")}`),
      print: () => this.printAlone(),
    };
    for (const [name, action] of Object.entries(actions)) root.querySelector(`.${name}`).onclick = action;
    root.querySelector(".closing").replaceChildren(...(rules.closing ?? []).map((line) => element("p", {}, line)));
    this.writeFilters();
    this.writeHead();
    this.find();
  }

  // Lets the browser paint the busy table first, and lets typing finish.
  later(work, delay) {
    this.root.setAttribute("aria-busy", true);
    clearTimeout(this.timer);
    this.timer = setTimeout(work, delay);
  }

  writeFilters() {
    this.choices = this.rules.filters
      .filter(({ key, options }) => options.length > (key === "conditions" ? 0 : 1))
      .map((filter) => {
        const options = filter.options.map(([text], at) => new Option(text, at));
        const select = element("select", { name: filter.title, onchange: () => this.find() }, new Option("any", ""), ...options);
        return { filter, select };
      });
    const labels = this.choices.map(({ filter, select }) => element("label", {}, filter.title, select));
    this.root.querySelector(".filters").replaceChildren(...labels);
  }

  writeHead() {
    const [groups, titles] = [element("tr"), element("tr")];
    this.columns.forEach((column, at) => {
      if (at && column.group === this.columns[at - 1].group) groups.lastChild.colSpan++;
      else groups.append(element("th", { className: column.group ? "group" : "blank" }, column.group ?? ""));
      const heading = element("th", { className: column.kind ?? "", title: column.hint ?? "" }, column.title);
      if (column.group) heading.dataset.group = column.group;
      sortOnClick(heading, () => this.later(() => this.sort(column, heading), 20));
      titles.append(heading);
    });
    this.root.querySelector("thead").replaceChildren(groups, titles);
  }

  sort(column, heading) {
    const sign = turn(heading, column.falling);
    const compare = column.compare();
    const blank = Uint8Array.from(this.given, (rule) => column.blank?.(rule));
    this.order = this.given.slice().sort((one, other) => blank[one] - blank[other] || sign * compare(one, other) || one - other);
    this.find();
  }

  // These three begin afresh, as a link or a button asks.
  findOnly(query, ...more) {
    this.input.value = query;
    for (const { select } of this.choices) select.value = "";
    this.find(...more);
  }

  findOption(title, option) {
    this.findOnly("");
    const { filter, select } = this.choices.find((choice) => choice.filter.title === title) ?? {};
    if (select) select.value = filter.options.findIndex(([text]) => text === option);
    this.find();
  }

  findStandIn(place) {
    this.findOnly("", { words: `the stand-in ${labelOf(this.kept, place)}`, marks: [[this.rules.stand_in, { [place]: true }]] });
  }

  find(...more) {
    const { rules, root } = this;
    const chosen = this.choices.filter(({ select }) => select.value);
    const options = chosen.map(({ filter, select }) => optionTest(rules, filter, filter.options[select.value]));
    this.tests = [...more, ...options, ...typedTests(rules, this.input.value)];
    this.found = passing(rules, this.order, this.tests);
    const count = `${whole(this.found.length)} of ${counted(rules.size, "rule")} ${this.found.length === 1 ? "has" : "have"}`;
    root.querySelector(".matched").textContent = this.tests.length ? `${count} ${this.tests.map(({ words }) => words).join(" and ")}.` : "";
    this.show(0);
  }

  show(wanted) {
    const { root, found } = this;
    const pages = Math.ceil(found.length / PAGE);
    const first = Math.max(0, Math.min(wanted, (pages - 1) * PAGE));
    const page = found.slice(first, first + PAGE);
    this.writeRows(page, this.rules.closing && "on other pages");
    root.querySelector("output").replaceChildren(
      page.length ? `${whole(first + 1)}–${whole(first + page.length)} of ${whole(found.length)}` : this.nothing(),
    );
    Object.assign(this.page, { value: first / PAGE + 1, max: pages });
    root.querySelector(".pages").textContent = whole(pages);
    root.querySelector(".pager").hidden = pages < 2;
    // A disabled button would lose the keyboard's focus.
    root.querySelector(".previous").setAttribute("aria-disabled", first === 0);
    root.querySelector(".next").setAttribute("aria-disabled", first + PAGE >= found.length);
    root.setAttribute("aria-busy", false);
    this.first = first;
  }

  // On paper the rules that were found are in their own order, which may be what decides.
  print() {
    const isWanted = this.tests.length || this.root.classList.contains("alone");
    const most = isWanted ? MOST_PRINTED : Number(this.root.dataset.printed);
    this.writeRows(this.found.toSorted().slice(0, most), "left out of this print-out; the HTML file has them all");
  }

  printAlone() {
    this.root.classList.add("alone");
    addEventListener("afterprint", () => this.root.classList.remove("alone"), { once: true });
    print();
  }

  asText(separator) {
    const line = (cells) => `${cells.map((cell) => sheetCell(cell, separator)).join(separator)}\r\n`;
    const rows = Array.from(this.found, (rule) => line(this.all.map(({ text }) => text(rule))));
    return line(this.all.map(({ group, title }) => (group ? `${group} ${title.toLowerCase()}` : title))) + rows.join("");
  }

  async copy() {
    const done = await navigator.clipboard?.writeText(this.asText("\t")).then(() => true, () => false);
    this.root.querySelector("output").textContent = done ? `Copied ${counted(this.found.length, "rule")}` : "This browser refuses to copy. Save as CSV.";
  }

  writeRows(shown, absence) {
    const cell = (rule) => (column) => {
      const below = this.all.filter(({ under }) => under && under === column.key).map(({ text }) => smallPrint(text(rule)));
      const made = element("td", { className: column.kind ?? "" }, ...(column.nodes?.(rule) ?? [column.text(rule)]), ...below);
      made.dataset.label = column.group ? `${column.group} ${column.title.toLowerCase()}` : column.title;
      return made;
    };
    const rows = Array.from(shown, (rule) => element("tr", {}, ...this.columns.map(cell(rule))));
    const rest = this.found.length - rows.length;
    this.root.querySelector("tbody").replaceChildren(...rows);
    this.root.querySelector(".left-out").textContent =
      rest && absence ? `… ${whole(rest)} of the ${whole(this.found.length)} rules ${rest === 1 ? "is" : "are"} ${absence}.` : "";
  }

  // A rule that is not here may be in the other table.
  nothing() {
    const query = this.input.value;
    for (const name of ["kept", "removed"]) {
      const other = listings[name];
      const count = !other || other === this || !query ? 0 : passing(other.rules, other.given, typedTests(other.rules, query)).length;
      if (count) return link(name, `None here, but ${whole(count)} among the ${name} rules`, () => other.findOnly(query));
    }
    return "No rule found";
  }
}

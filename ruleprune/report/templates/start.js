// Fills the tables of rules, the form and the what-if.
const packedIn = (root) => unpack(root.querySelector("script").textContent);

for (const name of ["kept", "removed", "audited"]) {
  const root = document.getElementById(`${name}-rules`);
  if (!root) continue;
  const rules = await packedIn(root);
  if (rules.model) startTrial(document.getElementById("try"), rules);
  listings[name] = new Listing(root, rules, listings.kept?.rules ?? rules);
}

for (const card of document.querySelectorAll("a.card")) {
  card.onclick = () => listings.audited.findOption("Verdict", card.dataset.verdict);
}

const form = document.querySelector("#try:has(script)");
if (form) startTrial(form, await packedIn(form));

const whatIf = document.querySelector("#what-if:has(script)");
if (whatIf) startWhatIf(whatIf, await packedIn(whatIf));

async function showSize(button) {
  const root = document.getElementById("size-rules");
  root.setAttribute("aria-busy", true);
  const rules = await unpack(button.dataset.rules);
  if (!button.checked) return;
  for (const each of document.querySelectorAll("span.size")) each.textContent = button.value;
  document.getElementById("size").className = button.defaultChecked ? "chosen" : "";
  listings.size = new Listing(root, rules, rules);
}

for (const button of document.querySelectorAll("input[name=size]")) {
  button.onchange = () => showSize(button);
  if (button.checked) await showSize(button);
}

addEventListener("beforeprint", () => Object.values(listings).forEach((listing) => listing.print()));
addEventListener("afterprint", () => Object.values(listings).forEach((listing) => listing.show(listing.first)));

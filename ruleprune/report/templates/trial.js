// The form in which a reader enters a row, and the working that it shows.
const MOST_FIRED = 50;
const EXAMPLES = { date: "2024-06-01", datetime: "2024-06-01 14:30", duration: "P2DT12H" };
const figure = (number) => (Math.abs(number) < 1e6 ? String(Number(number.toPrecision(6))) : number.toFixed(0));

function fieldOf({ values, dtype }) {
  if (!values) return element("input", { type: "text", autocomplete: "off", placeholder: EXAMPLES[dtype] ? `as ${EXAMPLES[dtype]}` : "" });
  const options = [["(missing)", ""], ...values.map((value, at) => [value, at]), ["(any other value)", -1]];
  return element("select", {}, ...options.map(([text, value]) => new Option(text, value)));
}

function answerOf({ card, model: { target, classes } }, { answer, sums }) {
  if (card) return `The score is ${sums[0]}, and the risk ${percent(answer)}`;
  return answer === null ? "No answer" : `${target} = ${classes ? classes[answer] : figure(answer)}`;
}

function reasonOf(rules, { fired, deciding, agreed, answer, sums }) {
  const { card, model } = rules;
  if (card) return `That is ${card.unit * (sums[0] - card.cutoff) >= 0 ? "" : "not "}flagged.`;
  if (!fired.length) return model.kind === "sum" || model.scale ? "No rule fires, so the START alone counts." : answer === null ? "No rule fires." : "No rule fires, so the fallback decides.";
  const firing = fired.length === 1 ? "1 rule fires" : `${whole(fired.length)} rules fire`;
  if (deciding !== undefined) return `${firing}, and rule ${labelOf(rules, deciding)} decides.`;
  if (agreed) return `${firing}, and ${answer === null ? "no one class is agreed on" : "none rules this class out"}.`;
  return model.classes && !model.scale && !model.classWeights ? `${firing}, and no class has a higher sum.` : `${firing}.`;
}

// The action, and the probability of the positive class or else of the answer.
function detailsOf({ card, model: { classes, positive, hasShares, cutoff } }, { answer, action, shares }) {
  if (card || !classes) return "";
  const [label, acts] = [positive ?? answer, action === classes[answer] ? "" : ` The action is ${action}.`];
  if (!hasShares || label === null) return acts;
  return `${acts} The probability of ${classes[label]} is ${percent(shares[label])}${cutoff ? `, and the cut-off ${percent(cutoff)}` : ""}.`;
}

// The titles of the numbers that are added, their start, and how a rule's part gives them.
function termsOf({ card, model: { classes, kind, scale, intercept, positive, ties } }) {
  const same = (numbers) => numbers;
  if (card || kind === "points") return [["Points"], [card ? card.start : intercept[ties[0]]], same];
  if (scale === "factor") return [["Factor"], intercept, ([log]) => [Math.exp(log)]];
  if (scale === "risk") return [["Adds to the log-odds"], intercept, (sums) => [sums[positive] - sums[1 - positive]]];
  return [classes ?? (kind === "mean" ? ["Value", "Weight"] : ["Adds"]), intercept, same];
}

function workingOf(rules, { fired, deciding, parts, sums }) {
  const [names, intercept, shown] = termsOf(rules);
  const titles = sums ? names : [];
  const line = (className, nodes, numbers) => {
    const cells = (numbers ? shown(numbers) : []).map((number) => element("td", {}, number === null ? "–" : figure(number)));
    cells.forEach((cell, at) => (cell.dataset.label = titles[at]));
    return element("tr", { className }, element("td", { className: "text main" }, ...nodes), ...cells);
  };
  const lines = fired.map((rule, at) => [rule, parts?.[at]]).filter(([rule], at) => at < MOST_FIRED || rule === deciding);
  const rows = lines.map(([rule, own]) => {
    const nodes = rules.card ? [clausesOf(rules, rule).flat().slice(1).join(" ")] : ruleNodes(rules, rule);
    return line(rule === deciding ? "fired after" : "fired", [`${labelOf(rules, rule)}: `, ...nodes], own);
  });
  if (lines.length < fired.length) rows.push(line("", [`… and ${whole(fired.length - lines.length)} more that fire`]));
  if (sums && intercept.some(Boolean)) rows.unshift(line("", ["START"], intercept));
  if (sums) rows.push(line("sums after", [rules.model.kind === "mean" ? "Mean, and all the weight" : "In all"], sums));
  const headings = [element("th", { className: "text" }, "Rules that fire"), ...titles.map((title) => element("th", {}, title))];
  return element("table", { className: "stacked" }, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows));
}

function startTrial(root, rules) {
  const { attributes } = rules.model;
  const [form, answer, working] = [".fields", ".answer", ".working"].map((name) => root.querySelector(name));
  const fields = attributes.map(fieldOf);
  form.append(...fields.map((field, at) => element("label", {}, element("span", {}, attributes[at].name), field)));
  form.oninput = form.onchange = () => {
    const row = fields.map((field) => positionOf(field.value));
    const isUnread = fields.map((field, at) => {
      const isTime = /^-?P|^\d{4}-/i.test(field.value.trim());
      return field.value.trim() !== "" && (Number.isNaN(row[at]) || isTime !== attributes[at].dtype in EXAMPLES);
    });
    fields.forEach((field, at) => field.setAttribute("aria-invalid", isUnread[at]));
    working.replaceChildren();
    const unread = attributes[isUnread.indexOf(true)];
    if (unread) return answer.replaceChildren(`“${unread.name}” takes ${EXAMPLES[unread.dtype] ? `a ${unread.dtype} such as ${EXAMPLES[unread.dtype]}` : "a number such as 1234.5"}. Write one, or leave it empty.`);
    const result = predict(rules, row);
    answer.replaceChildren(element("b", {}, answerOf(rules, result)), `.${detailsOf(rules, result)} ${reasonOf(rules, result)}`);
    if (result.fired.length) working.append(workingOf(rules, result));
  };
  if (!fields.length) form.oninput();
  form.setAttribute("aria-busy", false);
}

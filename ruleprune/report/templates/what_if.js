// Scores the reader's choice of rules and cut-off on the patterns of what_if.py.

// The model under another cut-off, as `with_cutoff` makes it.
function cutAt(model, cutoff) {
  if (model.kind === "points") return { ...model, cutoff, tiers: movedTiers(model, cutoff) };
  const classWeights = [0, 1].map((label) => (label === model.positive ? 1 - cutoff * (1 - 1e-12) : cutoff * (1 - 1e-12)));
  const moved = { ...model, cutoff, classWeights, isMoved: true };
  return { ...moved, fallback: model.fallback === null ? null : likeliest(moved, model.fallbackShares) };
}

// The tiers that flagged begin at the new cut-off, and those that did not end there.
function movedTiers({ tiers, cutoff: old }, cutoff) {
  if (!tiers.some(([least]) => least === old)) return tiers;
  const [low, high] = [Math.min(old, cutoff), Math.max(old, cutoff)];
  const [, first] = tiers.findLast(([least]) => old <= least && least <= high);
  return [...tiers.filter(([least]) => least < low), [cutoff, first], ...tiers.filter(([least]) => least > high)];
}

function settlePatterns({ n_fired: sizes, fired }, model, on) {
  let end = 0;
  return Array.from(sizes.values, (size) => settle(model, fired.values.subarray(end, (end += size)).filter((rule) => on[rule])));
}

// Returns the figures as [title, number, how to write it].
function figuresOf({ table, labels, model }, results, atFirst) {
  const sum = (term) => results.reduce((total, result, at) => total + term(result, at), 0);
  const rows = (test) => sum((result, at) => (test(result, labels.values[at], at) ? table.weights[at] : 0));
  const [all, count] = [rows(() => true), (number) => whole(Math.round(number))];
  if (!model.classes) {
    // Targets are summed about their mean, which is also what an abstention counts as.
    const offset = ({ answer }) => (answer ?? table.mean) - table.mean;
    const error = Math.max(0, table.squares + sum((result, at) => offset(result) * (offset(result) * table.weights[at] - 2 * table.amounts[at])));
    return [
      ["R²", 1 - error / table.squares, (number) => number.toFixed(3)],
      ["RMSE", Math.sqrt(error / all), (number) => figure(Number(number.toPrecision(4)))],
    ];
  }
  const { positive } = model;
  const labelled = rows((_, label) => label >= 0);
  const accuracy = ["Accuracy", rows(({ answer }, label) => answer === label) / labelled, percent];
  const changed = ["Rows with another action", rows((result, _, at) => result.action !== atFirst[at].action), count];
  if (positive === null) return labelled ? [accuracy, changed] : [changed];
  const alerts = rows(({ answer }) => answer === positive);
  const caught = rows(({ answer }, label) => answer === positive && label === positive);
  const worth = (isCounted) => sum(({ answer }, at) => (labels.values[at] === positive && isCounted(answer) ? table.amounts[at] : 0));
  const [value, total] = [worth((answer) => answer === positive), worth(() => true)];
  return [
    ["Alerts", alerts, count],
    ["Share flagged", alerts / all, (share) => percent(share, 2)],
    labelled && ["Caught", caught, count],
    labelled && ["Precision", caught / rows(({ answer }, label) => answer === positive && label >= 0), percent],
    labelled === all && ["Recall", caught / rows((_, label) => label === positive), percent],
    total && ["Value caught", value, count],
    total && labelled === all && ["Share of the value", value / total, percent],
    labelled === all && !total && accuracy,
    changed,
  ].filter(Boolean);
}

function choiceFile({ file, model: given }, model, on) {
  let { settings, rules, closing } = file;
  if (model !== given) {
    settings = [...settings.filter((line) => !/^(cutoff|tiers):/.test(line)), `cutoff: ${model.cutoff}`];
    if (model.tiers.length) settings.push(`tiers: ${JSON.stringify(model.tiers)}`);
    if (file.flagging) rules = rules.map((_, rule) => (settle(model, [rule]).answer === model.positive ? file.flagging : file.passing)[rule]);
    const { answer } = settle(model, []);
    if (answer !== null) closing = [...closing.slice(0, -1), file.fallbacks[answer]];
  }
  return [...settings, "", ...rules.filter((_, rule) => on[rule]), ...closing, ""].join("\n");
}

// Returns the range of cut-offs in the reader's unit, points or per cent, if there is one to move.
function cutoffRange({ kind, weights, intercept, positive, cutoff, hasShares, classes, classWeights }) {
  if (kind === "points") {
    const reach = intercept[positive] + weights.filter((points) => points > 0).sort((a, b) => b - a).slice(0, 5).reduce((a, b) => a + b, 0);
    const step = weights.every(Number.isInteger) ? 1 : "any";
    return { min: Math.min(0, cutoff), max: Math.max(reach, cutoff), step, value: cutoff, unit: "points", scale: 1 };
  }
  if (!hasShares || classes.length !== 2) return null;
  const given = cutoff ?? (classWeights ? classWeights[1 - positive] / (classWeights[0] + classWeights[1]) : 0.5);
  return { min: 0.1, max: 99.9, step: 0.1, value: Number((100 * given).toPrecision(4)), unit: `% risk of ${classes[positive]}`, scale: 100 };
}

function startWhatIf(root, rules) {
  const on = Uint8Array.from(rules.on.values);
  const atFirst = settlePatterns(rules, rules.model, on);
  const figuresAtFirst = figuresOf(rules, atFirst, atFirst);
  const part = (name) => root.querySelector(name);
  let model = rules.model;

  function update() {
    const figures = figuresOf(rules, settlePatterns(rules, model, on), atFirst);
    const total = (marks) => marks.reduce((sum, mark) => sum + mark, 0);
    const card = ([title, now, write], was) =>
      element("div", { className: "card" }, element("span", {}, title), element("b", {}, write(now)), element("span", {}, write(now) === write(was) ? "\u00a0" : `was ${write(was)}`));
    part(".cards").replaceChildren(card(["Rules on", total(on), whole], total(rules.on.values)), ...figures.map((each, at) => card(each, figuresAtFirst[at][1])));
  }

  function choose(isOn) {
    on.forEach((_, rule) => (on[rule] = isOn(rule)));
    listing.show(listing.first);
    update();
  }

  const box = (rule) => {
    const onchange = ({ target }) => {
      on[rule] = target.checked;
      update();
    };
    return element("input", { type: "checkbox", checked: on[rule], ariaLabel: `Use rule ${labelOf(rules, rule)}`, onchange });
  };
  const switches = { title: "On", kind: "text switch", falling: true, compare: () => byValues(on), text: (rule) => (on[rule] ? "yes" : "no"), nodes: (rule) => [box(rule)] };
  const listing = (listings.choice = new Listing(part(".listing"), rules, rules, switches));
  // The rules in use come first.
  listing.order = listing.given.toSorted((one, other) => on[other] - on[one] || one - other);
  listing.find();

  const range = cutoffRange(model);
  const cutoffs = root.querySelectorAll(".cutoff input");
  if (range) {
    const { min, max, step, value, unit, scale } = range;
    part(".cutoff span").textContent = unit;
    part(".cutoff").hidden = false;
    for (const input of cutoffs) {
      Object.assign(input, input.type === "range" ? { min, max, step, value } : { step: "any", value });
      input.oninput = () => {
        const cutoff = Number((input.valueAsNumber / scale).toPrecision(12));
        const isValid = Number.isFinite(cutoff) && (scale === 1 || (cutoff > 0 && cutoff < 1));
        input.setAttribute("aria-invalid", !isValid);
        if (!isValid) return;
        for (const other of cutoffs) if (other !== input) other.value = input.value;
        model = cutAt(rules.model, cutoff);
        update();
      };
    }
  }

  const budget = part(".budget input");
  const nearest = rules.budgets.findIndex((chosen) => chosen.length >= on.filter(Boolean).length);
  Object.assign(budget, { max: rules.budgets.length - 1, value: nearest < 0 ? rules.budgets.length - 1 : nearest });
  budget.defaultValue = budget.value;
  budget.oninput = () => choose((rule) => rules.budgets[budget.value].includes(rule));
  part(".budget").hidden = rules.budgets.length < 2;

  const setFound = (isOn) => () => {
    const found = new Set(listing.found);
    choose((rule) => (found.has(rule) ? isOn : on[rule]));
  };
  part(".all-on").onclick = setFound(1);
  part(".all-off").onclick = setFound(0);
  part(".reset").onclick = () => {
    [model, budget.value] = [rules.model, budget.defaultValue];
    for (const input of cutoffs) input.value = range?.value ?? "";
    choose((rule) => rules.on.values[rule]);
  };
  part(".take").onclick = () => saveFile("choice.txt", choiceFile(rules, model, on));
  update();
}

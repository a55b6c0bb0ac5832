// Repeats RuleSet.predict for one row, from the model of trial.py. A row has each attribute's
// place on its axis, and NaN where it is missing.
function passes(model, condition, row) {
  const cell = row[model.attribute[condition]];
  if (Number.isNaN(cell)) return model.missing[condition];
  for (let at = model.offsets[condition]; at < model.offsets[condition + 1]; at++) {
    const [[low, high], [lowOpen, highOpen]] = [model.ends[at].map(Number), model.open[at]];
    if ((lowOpen ? cell > low : cell >= low) && (highOpen ? cell < high : cell <= high)) return true;
  }
  return false;
}

function fires(rules, rule, row) {
  let holds = true;
  for (let at = rules.starts[rule]; at < rules.starts[rule + 1]; at++) {
    if (rules.ors?.values[at]) {
      if (holds) return true;
      holds = true;
    }
    holds &&= passes(rules.model, rules.conditions.values[at], row);
  }
  return holds;
}

function predict(rules, row) {
  const { model, card } = rules;
  const fired = [...Array(rules.size).keys()].filter((rule) => fires(rules, rule, row));
  if (card) return { fired, ...settleScore(card, fired) };
  const result = settle(model, fired, (rule) => row[model.attribute[rules.conditions.values[rules.starts[rule]]]]);
  if (model.exposure !== null) result.answer = row[model.exposure] >= 0 ? result.answer * row[model.exposure] : null;
  return { fired, ...result };
}

// Returns the `answer`: a class's position, a number, or null. Where one rule decides there is the
// `deciding` one, and otherwise each rule's `parts` and their `sums`. Classes come with the
// `action`, and with any probabilities as `shares`. `cellOf` gives a linear term's attribute.
function settle(model, fired, cellOf) {
  fired = Array.from(fired);
  if (!model.classes) return fired.length ? settleNumber(model, fired, cellOf) : { answer: model.fallback };
  if (model.kind === "points") return settlePoints(model, fired);
  const result = fired.length ? settleClass(model, fired) : { answer: model.fallback, shares: model.fallbackShares };
  const speaker = result.deciding ?? fired.find((rule) => model.actions?.[rule] && model.own[rule] === result.answer);
  result.action = (fired.length ? model.actions?.[speaker] : model.defaultAction) || model.classes[result.answer];
  return result;
}

function linked(scores, link) {
  const [most, least] = [Math.max(...scores), Math.min(0, ...scores)];
  const raised = scores.map((score) => (link === "softmax" ? Math.exp(score - most) : score - least));
  const total = raised.reduce((sum, each) => sum + each);
  return raised.map((each) => (total ? each / total : 1 / scores.length));
}

const highest = (ties, amountOf) => ties.reduce((one, other) => (amountOf(other) > amountOf(one) ? other : one));
const likeliest = ({ ties, classWeights }, shares) => highest(ties, (label) => shares[label] * classWeights[label]);

// The slots are those of engine/evidence.py.
function settleClass(model, fired) {
  const { kind, starts, slots, amounts, ties } = model;
  const size = ties.length;
  if (kind === "first" || kind === "best") {
    const deciding = highest(fired, (rule) => amounts[rule]);
    const shares = model.scores && linked(model.scores[deciding], model.link);
    return { deciding, shares, answer: model.isMoved ? likeliest(model, shares) : amounts[deciding] % size };
  }
  const totals = Array(2 + 2 * size).fill(0);
  const parts = fired.map((rule) => {
    const own = totals.map(() => 0);
    for (let at = starts[rule]; at < starts[rule + 1]; at++) {
      own[slots[at]] = amounts[at];
      totals[slots[at]] += amounts[at];
    }
    return own.slice(1, 1 + size);
  });
  const sums = model.intercept.map((start, label) => totals[1 + label] + start);
  const agreed = kind === "vote" ? [] : ties.filter((label) => totals[1 + size + label] === fired.length);
  if (kind === "unanimous") return { agreed, answer: agreed.length === 1 ? agreed[0] : null };
  if (agreed.length) return { agreed, answer: agreed[0] };
  const shares = linked(sums, model.link);
  return { parts, sums, shares, answer: model.classWeights ? likeliest(model, shares) : highest(ties, (label) => sums[label]) };
}

function settlePoints({ weights, intercept, ties, cutoff, tiers, classes, defaultAction }, fired) {
  const total = fired.reduce((sum, rule) => sum + weights[rule], intercept[ties[0]]);
  const answer = ties[total >= cutoff ? 0 : 1];
  const action = tiers.findLast(([least]) => total >= least)?.[1] ?? ((total < cutoff && defaultAction) || classes[answer]);
  return { parts: fired.map((rule) => [weights[rule]]), sums: [total], answer, action };
}

const INVERSE_LINKS = { identity: (sum) => sum, log: Math.exp, logit: (sum) => 1 / (1 + Math.exp(-sum)) };

// A scorecard's answer is the risk.
function settleScore({ points, start, unit, offset }, fired) {
  const score = fired.reduce((sum, rule) => sum + points[rule], start);
  return { parts: fired.map((rule) => [points[rule]]), sums: [score], answer: INVERSE_LINKS.logit(unit * score + offset) };
}

function settleNumber({ kind, values, weights, linear, intercept, link, fallback }, fired, cellOf) {
  const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
  if (kind === "first") return { deciding: fired[0], answer: values[fired[0]] };
  if (kind === "mean") {
    const weight = total(fired.map((rule) => weights[rule]));
    const mean = weight ? total(fired.map((rule) => values[rule] * weights[rule])) / weight : fallback;
    return { parts: fired.map((rule) => [values[rule], weights[rule]]), sums: [mean, weight], answer: mean };
  }
  const parts = fired.map((rule) => {
    if (!linear[rule]) return [values[rule]];
    const [low, high, centre] = linear[rule].map(Number);
    return [values[rule] * (Math.min(Math.max(cellOf(rule), low), high) - centre)];
  });
  const sum = total(parts.flat()) + intercept[0];
  return { parts, sums: [sum], answer: INVERSE_LINKS[link](sum) };
}

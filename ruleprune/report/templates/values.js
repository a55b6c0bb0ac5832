// Returns a number, an ISO date or an ISO duration as its place on an attribute's axis, on which
// times are seconds. Anything else is NaN.
function positionOf(typed) {
  const text = typed.trim().replace("−", "-");
  if (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) return Number(text);
  if (/^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text)) return Number(text.replaceAll(",", ""));
  if (/^[-+]?inf$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  const [, day, clock = "00:00", fraction = ""] = text.match(/^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d)?)(\.\d+)?)?$/) ?? [];
  if (day) {
    const moment = new Date(`${day}T${clock}Z`);
    const exists = moment.toJSON()?.startsWith(day);
    return exists ? (moment * 1e3 + Math.round(Number(`0${fraction}`) * 1e6)) / 1e6 : NaN;
  }
  const [, sign, ...amounts] = text.match(/^(-?)P(?=.*\d)(?:([\d.]+)D)?(?:T(?:([\d.]+)H)?(?:([\d.]+)M)?(?:([\d.]+)S)?)?$/i) ?? [];
  if (sign === undefined) return NaN;
  const seconds = [86400, 3600, 60, 1].reduce((sum, unit, at) => sum + unit * (amounts[at] ?? 0), 0);
  return Math.round((sign ? -seconds : seconds) * 1e6) / 1e6;
}

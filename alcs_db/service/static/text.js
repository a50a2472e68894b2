// Values and names as a reader would like them.
const ROUNDING = 1e-12;
const TITLES = {
  ep_error: "EP error",
  rule_no: "rule",
  started_at: "started",
  knowledge: "knowledge (%)",
  accuracy: "accuracy (%)",
  compression: "compression (%)",
  generalisation: "generalisation (%)",
  unmet: "unmet (%)",
  training_steps: "steps in the whole run",
  subsumer: "absorbed by",
  a: "A",
  b: "B",
};

export const titled = (name) =>
  Object.hasOwn(TITLES, name)
    ? TITLES[name]
    : name.replace(/_([ab])$/, (_, side) => ` ${side.toUpperCase()}`).replaceAll("_", " ");

// Figures are rounded. What must be exact comes from the server as text.
export function text(value) {
  if (value == null) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return Array.isArray(value) ? value.map(text).join(", ") : value;
  return String(Number.isInteger(value) || Math.abs(value) >= 1e4 ? Math.round(value) : Number(value.toPrecision(4)));
}

export const withError = (mean, error) => text(mean) + (error ? ` ± ${text(Number(error.toPrecision(2)))}` : "");
export const grouped = (number) => number.toLocaleString("en");
export const count = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

// A chance that is not sure never reads as 0% or 100%.
export function percent(share) {
  const rounded = Math.round(100 * share);
  if (rounded === 0 && share > ROUNDING) return "<1%";
  return rounded === 100 && share < 1 - ROUNDING ? ">99%" : `${rounded}%`;
}

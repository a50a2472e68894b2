// Building elements. Text only ever becomes text nodes, so no name or symbol can be markup.
import { address, changed, go } from "./url.js";

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const h = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const link = (view, state, text, style) => h("a", { href: address(view, state), class: style }, text);
export const notice = (kind, ...children) => h("div", { class: `notice ${kind}`, role: kind.startsWith("error") && "alert" }, children);
export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);

const TITLES = { ep_error: "EP error", rule_no: "rule", action_names: "action names", name: "action", started_at: "started", a: "A", b: "B" };
export const titled = (name) => (Object.hasOwn(TITLES, name) ? TITLES[name] : name.replace(/_([ab])$/, (_, side) => ` ${side.toUpperCase()}`).replaceAll("_", " "));

export function text(value) {
  if (value == null) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(4)));
  if (Array.isArray(value)) return value.map(text).join(", ");
  return typeof value === "object" ? JSON.stringify(value) : value;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const heading = (title, crumbs, ...actions) => [
  crumbs && h("p", { class: "crumbs" }, crumbs.map((crumb) => [crumb, " / "])),
  h("div", { class: "heading" }, h("h1", {}, title), h("div", { class: "actions" }, actions)),
];

export const facts = (values, style = "facts") =>
  h("dl", { class: style }, Object.entries(values).map(([name, value]) =>
    text(value) !== "" && h("div", {}, h("dt", {}, name), h("dd", {}, text(value)))));

// Fields whose values go into the URL when the form is sent or a choice changes.
export function form(...fields) {
  const send = (event) => {
    event.preventDefault();
    const named = [...element.elements].filter((field) => field.name);
    go(changed(Object.fromEntries(named.map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value.trim()]))));
  };
  const element = h("form", { class: "fields", onsubmit: send }, fields, h("button", { hidden: true }));
  element.addEventListener("change", (event) => event.target.matches("select, [type=checkbox]") && send(event));
  return element;
}

export const input = (state, name, label, extra = {}) =>
  h("input", { name, value: state[name] ?? "", placeholder: label, "aria-label": label, type: "search", autocomplete: "off", ...extra });

export const checkbox = (state, name, label) => h("label", {}, h("input", { type: "checkbox", name, checked: Boolean(state[name]) }), label);

// `options` are values, or pairs of a value and its label.
export function select(state, name, any, options) {
  const pairs = [["", any], ...options.map((option) => (Array.isArray(option) ? option : [option, option]))];
  return h("select", { name, "aria-label": any }, pairs.map(([value, label]) => h("option", { value, selected: value === state[name] }, label)));
}

// The pieces that views are made of. A field shows a part of the state, and changes it at once.
import { h } from "./dom.js";
import { announce } from "./news.js";
import { address, set } from "./router.js";
import { text } from "./text.js";

export const link = (view, state, label, style) => h("a", { href: address(view, state), class: style }, label);
export const muted = (...children) => h("p", { class: "muted" }, children);
export const notice = (kind, ...children) =>
  h("div", { class: `notice ${kind}`, role: kind.startsWith("error") && "alert" }, children);
export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);
export const fold = (title, ...children) => h("details", {}, h("summary", {}, title), children);

// One that is `off` keeps the focus, which a disabled one would lose.
export const button = (label, onclick, { off = false, primary = false, type = "button" } = {}) =>
  h(
    "button",
    { type, class: primary && "primary", "aria-disabled": off && "true", onclick: off ? null : onclick },
    label,
  );

export const heading = (title, crumbs, ...actions) => [
  crumbs &&
    h(
      "p",
      { class: "crumbs" },
      crumbs.map((crumb) => [crumb, " / "]),
    ),
  h("div", { class: "heading" }, h("h1", { tabindex: -1 }, title), h("div", { class: "row" }, actions)),
];

// Says that a request has failed, if it has. Every answer that a view loads goes through this.
export const failed = ({ error, retry }) =>
  error &&
  h("div", { class: "notice error" }, h("span", { role: "alert" }, error), retry && button("Try again", retry));

export const failure = (answer) => [
  heading("This cannot be shown"),
  failed(answer),
  h("p", {}, link("runs", {}, "Go to the list of runs")),
];

// What `show` makes of an answer, once there is one. The answer to an earlier question is dimmed until the new one
// comes, so that it is not taken for it.
export function when(answer, show, waiting = "Loading…") {
  const { data, error, pending } = answer;
  return [
    failed(answer),
    data
      ? h("div", { class: pending && "outdated", "aria-busy": pending && "true" }, show(data))
      : !error && h("p", { class: "muted", role: "status" }, waiting),
  ];
}

// The same, for an answer without which there is no view.
export const page = (answer, show) => (answer.error ? failure(answer) : when(answer, show));

// A click can change something that is off the screen. This takes the reader and the focus there, once the view has
// changed, so that going back returns to where the click was.
export const leadTo = (id) => () =>
  setTimeout(() => {
    const target = document.getElementById(id);
    if (!target) return;
    target.focus({ preventScroll: true });
    const { top } = target.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) target.scrollIntoView();
  });

export const destination = (id, ...children) => h("div", { id, class: "destination", tabindex: -1 }, children);

export const facts = (values) =>
  h(
    "dl",
    { class: "facts" },
    Object.entries(values).map(
      ([name, value]) => text(value) !== "" && h("div", { key: name }, h("dt", {}, name), h("dd", {}, text(value))),
    ),
  );

export const fields = (...children) => h("div", { class: "fields" }, children);
// Enter in one of its fields clicks its button of the type submit.
export const form = (...children) =>
  h("form", { class: "fields", onsubmit: (event) => event.preventDefault() }, children);
const labelled = (label, control, style) => h("label", { class: style ?? "field" }, h("span", {}, label), control);

export function input(state, name, label, { style, clears, ...props } = {}) {
  const oninput = (event) => set({ [name]: event.target.value, ...clears }, { typing: true });
  return labelled(
    label,
    h("input", { name, type: "text", autocomplete: "off", value: state[name] ?? "", oninput, ...props }),
    style,
  );
}

export const search = (state, label) => input(state, "search", label, { type: "search", style: "field grow" });

// A field with `offers` to choose from.
export const referenceField = (state, name, label, offers, props) => [
  input(state, name, label, { list: `offers-${name}`, style: "field grow", ...props }),
  h(
    "datalist",
    { id: `offers-${name}` },
    offers?.map((value) => h("option", { key: value, value })),
  ),
];

export const checkbox = (state, name, label, meaning) =>
  h(
    "label",
    { class: "check" },
    h("input", {
      type: "checkbox",
      name,
      checked: Boolean(state[name]),
      onchange: (event) => set({ [name]: event.target.checked }),
    }),
    meaning ? h("span", {}, label, h("span", { class: "muted meaning" }, meaning)) : label,
  );

// `options` are values, or lists of a value, its label, and whether it is disabled. A value from elsewhere is shown too.
export function choice(label, value, options, onchange) {
  const listed = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  if (!listed.some(([key]) => key === value)) listed.push([value, `${value} (not here)`]);
  return labelled(
    label,
    h(
      "select",
      { value, "aria-label": label, onchange: (event) => onchange(event.target.value) },
      listed.map(([key, name, disabled]) => h("option", { key, value: key, disabled }, name)),
    ),
  );
}

export const select = (state, name, label, options, { none = "any", clears } = {}) =>
  choice(label, state[name] ?? "", [["", none], ...options], (value) => set({ [name]: value, ...clears }));

export const slider = (label, value, max, reading, oninput) =>
  h(
    "label",
    { class: "slider" },
    h("span", {}, label, " ", h("b", {}, reading)),
    h("input", {
      type: "range",
      min: 0,
      max,
      value,
      "aria-label": label,
      "aria-valuetext": reading,
      oninput: (event) => oninput(Number(event.target.value)),
    }),
  );

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// A button whose work takes a request. It is off meanwhile, and a failure is said below it. `done` is given the work's
// result. If the reader has left the view by then, nothing moves: what `news` makes of the result is announced instead.
export function action(memory, label, work, { done, news, ...options } = {}) {
  const run = async () => {
    const title = document.querySelector("h1").textContent;
    memory.keep({ working: true, problem: null });
    try {
      const result = await work();
      if (memory.isShown()) done?.(result);
      else if (news) announce("note", news(result));
    } catch (error) {
      memory.keep({ problem: error.message });
      if (!memory.isShown()) announce("error", `“${label}” failed in ${title}. ${error.message}`);
    } finally {
      memory.keep({ working: false });
    }
  };
  return button(label, run, { ...options, off: options.off || memory.working });
}
export const problemOf = (memory) => memory.problem && notice("error", memory.problem);

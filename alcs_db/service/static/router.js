// The view and its state, which stand in the URL so that they can be shared; and where the reader was in each.
const SECONDS_OF_ONE_CHANGE = 1.5;
const left = new Map();
let current = { ...parsed(location.hash), id: history.state ?? Math.random() };
let lastChange = {};
let writing = null;
let listener = () => {};

function parsed(hash) {
  const [path, ...rest] = hash.slice(2).split("?");
  return { view: path || "runs", state: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}

export const query = (state) =>
  new URLSearchParams(Object.entries(state).filter(([, value]) => ![null, undefined, "", false].includes(value)));
export const address = (view, state = {}) => `#/${view}?${query(state)}`.replace(/\?$/, "");
export const here = () => current;

// This view with some of its state changed. Any change but paging goes back to the first page.
const withChanges = (changes) => ({ ...current.state, offset: null, ...changes });
export const changed = (changes) => address(current.view, withChanges(changes));

const scrollers = () => [...document.querySelectorAll(".scroll")];
const focusable = () => [
  ...document.querySelectorAll("main :is(a[href], button, input, select, textarea, summary, [tabindex])"),
];

function leave() {
  const spot = {
    top: scrollY,
    lefts: scrollers().map((box) => box.scrollLeft),
    focus: focusable().indexOf(document.activeElement),
  };
  left.set(current.id, spot);
}

export function returnTo({ top, lefts, focus }) {
  focusable()[focus]?.focus({ preventScroll: true });
  scrollers().forEach((box, at) => (box.scrollLeft = lefts[at] ?? 0));
  scrollTo(0, top);
}

function write() {
  clearTimeout(writing);
  history.replaceState(current.id, "", address(current.view, current.state));
}

function enter(view, state) {
  leave();
  write();
  current = { view, state, id: Math.random() };
  history.pushState(current.id, "", address(view, state));
}

export function go(target) {
  const { view, state } = parsed(target);
  if (address(view, state) !== address(current.view, current.state)) enter(view, state);
  lastChange = {};
  listener({});
}

// From a field. Quick changes to one field are one step of the history, and browsers limit how often the URL changes.
// A `slight` change, such as the pointer makes, is no step at all.
export function set(changes, { typing = false, slight = false } = {}) {
  const fields = Object.keys(changes).join();
  const state = Object.fromEntries(
    Object.entries(withChanges(changes)).filter(([, value]) => value != null && value !== false),
  );
  const isQuick = typing || performance.now() - lastChange.at < 1000 * SECONDS_OF_ONE_CHANGE;
  if (slight || (lastChange.fields === fields && isQuick)) {
    current = { ...current, state };
    clearTimeout(writing);
    writing = setTimeout(write, 100);
  } else enter(current.view, state);
  lastChange = { fields, at: performance.now() };
  listener({ typing });
}

export function start(onChange) {
  listener = onChange;
  history.scrollRestoration = "manual";
  history.replaceState(current.id, "");
  addEventListener("popstate", () => {
    leave();
    clearTimeout(writing);
    current = { ...parsed(location.hash), id: history.state ?? Math.random() };
    history.replaceState(current.id, "");
    lastChange = {};
    listener({ spot: left.get(current.id) });
  });
  addEventListener("click", (event) => {
    const target = event.target.closest("a")?.getAttribute("href");
    if (!target?.startsWith("#/") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(target);
  });
  listener({});
}

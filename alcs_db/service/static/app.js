// Shows the view that the URL names. All state is in the URL, so every view can be shared.
import { compactView } from "./compact.js";
import { compareView } from "./compare.js";
import { h, heading, link, notice } from "./dom.js";
import { populationView } from "./population.js";
import { runView } from "./run.js";
import { runsView } from "./runs.js";
import { sqlView } from "./sql.js";
import { here } from "./url.js";

const VIEWS = { runs: runsView, run: runView, population: populationView, compact: compactView, compare: compareView, sql: sqlView };
const main = document.querySelector("main");
let latest = 0;
let shown = null;

async function content({ view, state }) {
  try {
    if (!Object.hasOwn(VIEWS, view)) throw new Error("There is no such page.");
    return await VIEWS[view](state);
  } catch (error) {
    return [heading("This cannot be shown"), notice("error", error.message), h("p", {}, link("runs", {}, "Go to the list of runs"))];
  }
}

async function render() {
  const ticket = ++latest;
  const place = here();
  main.setAttribute("aria-busy", "true");
  const parts = await content(place);
  if (ticket !== latest) return;
  const focused = document.activeElement?.name;
  main.replaceChildren(h("div", {}, parts));
  main.setAttribute("aria-busy", "false");
  document.title = `${main.querySelector("h1").textContent} · alcs-db`;
  const section = ["compare", "sql"].includes(place.view) ? place.view : "runs";
  for (const tab of document.querySelectorAll("nav a")) tab.classList.toggle("current", tab.hash === `#/${section}`);
  if (place.view !== shown) scrollTo(0, 0);
  else if (focused) document.getElementsByName(focused)[0]?.focus({ preventScroll: true });
  shown = place.view;
}

addEventListener("hashchange", render);
render();

// Shows the view that the URL names, again after each change of its state and each answer of the server.
import { h, patch } from "./dom.js";
import { failure } from "./parts.js";
import { here, returnTo, start } from "./router.js";
import { expire, forgetShown, loading } from "./server.js";
import { compactView } from "./views/compact.js";
import { compareView } from "./views/compare.js";
import { curvesView } from "./views/curves.js";
import { experimentsView, experimentView } from "./views/experiments.js";
import { policyView } from "./views/policy.js";
import { populationView } from "./views/population.js";
import { ruleView } from "./views/rule.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { sqlView } from "./views/sql.js";
import { trialView } from "./views/trial.js";

// Each view, and the section that it is in.
const VIEWS = {
  runs: [runsView, "runs"],
  run: [runView, "runs"],
  population: [populationView, "runs"],
  rule: [ruleView, "runs"],
  trial: [trialView, "runs"],
  policy: [policyView, "runs"],
  compact: [compactView, "runs"],
  experiments: [experimentsView, "experiments"],
  experiment: [experimentView, "experiments"],
  curves: [curvesView, "curves"],
  compare: [compareView, "compare"],
  sql: [sqlView, "sql"],
};
const main = document.querySelector("main");
let subject = null;
let arrival = null; // what to do once the view is there
let local = {};

// A view is given its state, and a place for what is not worth sharing, such as an open error. Work that
// ends after the reader has left writes to the place of its own view, which is no longer shown.
function render({ typing } = {}) {
  const { view, state } = here();
  const [describe, section] = Object.hasOwn(VIEWS, view)
    ? VIEWS[view]
    : [() => failure({ error: "There is no such page." })];
  const ofThisView = local;
  const keep = (changes) => {
    Object.assign(ofThisView, changes);
    render();
  };
  const memory = { ...ofThisView, keep, isShown: () => ofThisView === local };
  const [content, busy] = loading(() => describe(state, memory), { typing, again: render });
  patch(main, [h("div", { key: subject }, content)]);
  main.setAttribute("aria-busy", busy);
  const title = main.querySelector("h1");
  document.title = title ? `${title.textContent} · alcs-db` : "alcs-db";
  for (const tab of document.querySelectorAll("header nav a"))
    tab.setAttribute("aria-current", tab.hash === `#/${section}`);
  if (arrival?.spot) returnTo(arrival.spot);
  else if (arrival && document.activeElement === document.body) title?.focus({ preventScroll: true });
  if (!busy) arrival = null;
}

main.replaceChildren();
for (const sign of ["wheel", "touchstart", "keydown", "pointerdown"]) {
  addEventListener(sign, () => arrival?.spot && (arrival = null), { passive: true });
}
start(({ spot, typing }) => {
  const { view, state } = here();
  const now = JSON.stringify([view, state.name, state.reference, state.number, state.preview]);
  arrival = spot ? { spot } : null;
  if (now !== subject) {
    if (!spot) {
      arrival = subject && {};
      expire();
      document.activeElement?.blur();
      scrollTo(0, 0);
    }
    [subject, local] = [now, {}];
    forgetShown();
  }
  render({ typing });
});

import { card, facts, h, heading, link, notice, svg, text, titled } from "./dom.js";
import { table } from "./table.js";
import { get } from "./url.js";

const [WIDTH, HEIGHT, LEFT, BOTTOM] = [320, 150, 44, 24];

function chart({ name, trials, values }) {
  const [low, high] = [values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0)];
  const x = (trial) => LEFT + (trial / (trials.at(-1) || 1)) * (WIDTH - LEFT - 8);
  const y = (value) => HEIGHT - BOTTOM - ((value - low) / (high - low || 1)) * (HEIGHT - BOTTOM - 8);
  const level = (value) => [
    svg("line", { x1: LEFT, x2: WIDTH - 8, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, text(Number(value.toPrecision(3)))),
  ];
  return h("figure", {}, h("figcaption", {}, titled(name)),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "chart", role: "img", "aria-label": `${name} by trial` },
      [low, (low + high) / 2, high].map(level),
      svg("text", { x: LEFT, y: HEIGHT - 6 }, "0"),
      svg("text", { x: WIDTH - 8, y: HEIGHT - 6, "text-anchor": "end" }, `trial ${trials.at(-1).toLocaleString("en")}`),
      svg("polyline", { points: trials.map((trial, at) => `${x(trial)},${y(values[at])}`).join(" ") })));
}

export async function runView({ name }) {
  const { run, populations, curves, legend } = await get("run", { name });
  const reference = (label) => `${run.name}:${label}`;
  const cells = {
    label: (row) => link("population", { reference: reference(row.label) }, row.label),
    source: (row) => row.source && [row.source, " · ", row.method && [link("compact", { reference: reference(row.label) }, "removals"), " · "],
      link("compare", { a: reference(row.source), b: reference(row.label) }, "compare")],
  };
  const { learner, seed, status, seconds, experiment, tags, origin } = run;
  const trials = run.trials === run.planned_trials ? run.trials : `${run.trials} of ${run.planned_trials}`;
  return [
    heading(run.name, [link("runs", {}, "Runs")]),
    facts({ learner, environment: run.environment?.id, slip: run.environment?.slip, seed, trials, seconds, status, experiment, tags, origin }),
    run.error && notice("error", run.error),
    run.note && notice("note", run.note),
    card("Populations", table(populations, { cells, hide: ["method"], empty: `This run is ${status} and has stored no population yet.` }),
      h("p", { class: "muted" }, legend)),
    card("Learning curve", curves.length ? h("div", { class: "charts" }, curves.map(chart)) : notice("empty", "This run recorded no learning curve.")),
    card("Parameters", Object.keys(run.parameters).length ? facts(run.parameters) : notice("empty", "None were recorded.")),
    card("Versions", facts(run.versions)),
  ];
}

import { h } from "../dom.js";
import { card, facts, heading, link, muted, notice, page } from "../parts.js";
import { ERROR_KEY, playCells, playFacts } from "../play.js";
import { load } from "../server.js";
import { table } from "../table.js";
import { titled } from "../text.js";
import { curves } from "./curves.js";

const part = (title, values) => Object.keys(values).length > 0 && [h("h3", {}, title), facts(values)];

function environmentCard(environment) {
  if (!environment) return card("Environment", notice("empty", "None was recorded."));
  const named = Object.fromEntries(Object.entries(environment.facts).map(([name, value]) => [titled(name), value]));
  return card(
    "Environment",
    facts(named),
    part("Arguments", environment.arguments),
    part("Bins, by their cut points", environment.bins),
  );
}

export function runView(state) {
  return page(load("run", { name: state.name }), ({ run, environment, parameters, schedule, populations, legend }) => {
    const reference = (label) => `${run.name}:${label}`;
    const cells = {
      ...playCells,
      label: (row) => link("population", { reference: reference(row.label) }, row.label),
      source: (row) =>
        row.source && [
          row.source,
          " · ",
          row.method ? link("compact", { reference: reference(row.label) }, row.method) : "policy",
          " · ",
          link("compare", { a: reference(row.source), b: reference(row.label) }, "compare"),
        ],
    };
    const { learner, code, seed, status, seconds, experiment, tags, origin, stopped_by } = run;
    const trials = run.trials === run.planned_trials ? run.trials : `${run.trials} of ${run.planned_trials}`;
    return [
      heading(
        run.name,
        [link("runs", {}, "Runs"), experiment && link("experiment", { name: experiment }, experiment)].filter(Boolean),
      ),
      facts({
        learner,
        code,
        environment: run.environment?.id,
        seed,
        "training trials": trials,
        "stopped by": stopped_by,
        seconds,
        status,
        tags,
        origin,
        ...playFacts(run),
      }),
      run.error && notice("error", run.error),
      run.note && notice("note", run.note),
      card(
        "Populations",
        table("Populations", populations, {
          cells,
          columns: populations.columns.filter((name) => name !== "method" && !/(steps|reward)_error$/.test(name)),
          titles: { source: "made from" },
          styles: { label: "unbroken", source: "unbroken" },
          empty: `This run is ${status} and has stored no population yet.`,
        }),
        muted(titled(legend), " ", ERROR_KEY),
      ),
      card(
        ["Learning curves", link("curves", { runs: run.name }, "Overlay other runs")],
        curves(state, [run.name], false),
      ),
      environmentCard(environment),
      card(
        "Parameters",
        Object.keys(parameters).length ? facts(parameters) : notice("empty", "None were recorded."),
        part("Schedule", schedule),
      ),
      card("Versions", facts(run.versions)),
    ];
  });
}

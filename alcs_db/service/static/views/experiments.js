import { h } from "../dom.js";
import { card, choice, facts, failed, fields, heading, link, muted, page, search, when } from "../parts.js";
import { set } from "../router.js";
import { load } from "../server.js";
import { paging, table } from "../table.js";
import { titled, withError } from "../text.js";
import { curves } from "./curves.js";

export const experimentsView = () =>
  page(load("experiments"), (data) => [
    heading("Experiments"),
    card(
      null,
      table("Experiments", data, {
        cells: { experiment: (row) => link("experiment", { name: row.experiment }, row.experiment) },
        styles: { environments: "prose" },
        empty: "This store has no experiments.",
      }),
    ),
  ]);

// On a narrow screen only the learner's column stays in sight, so it says all that tells its row from the others.
const learner = (row) => [
  row.learner,
  [row.environment, row.population].map((name) => name && h("span", { class: "narrow-only muted" }, name)),
];

// Each mean with its standard deviation over the seeds.
function cellsTable(cells) {
  const spread = cells.columns.filter((name) => cells.columns.includes(`${name}_sd`));
  const both = (name) => (row) => withError(row[name], row[`${name}_sd`]);
  return table("Every learner and environment", cells, {
    sorts: true,
    hide: spread.map((name) => `${name}_sd`),
    cells: { learner, ...Object.fromEntries(spread.map((name) => [name, both(name)])) },
    empty: "No row fits the search.",
  });
}

export function experimentView(state) {
  const { name } = state;
  const answer = load("experiment", { name, ...paging(state) });
  const top = heading(
    name,
    [link("experiments", {}, "Experiments")],
    link("runs", { experiment: name }, "Its runs", "button"),
  );
  if (answer.error) return [top, failed(answer)];
  return when(answer, ({ runs_by_environment: runsIn, unfinished, summary, ranking, ranked_by, cells, legend }) => {
    const environment = Object.hasOwn(runsIn, state.environment) ? state.environment : Object.keys(runsIn)[0];
    return [
      top,
      facts({
        "finished runs": Object.values(runsIn).flat().length,
        "other runs": unfinished || null,
        environments: Object.keys(runsIn).length,
      }),
      card(
        "Means over the environments",
        table("Means", summary, { cells: { learner } }),
        muted("The population final is the one before compaction. ", titled(legend)),
      ),
      ranking.rows.length > 0 && card("Which settings do best?", table("Ranking", ranking), muted(ranked_by)),
      card(
        "Learning curves",
        curves(
          state,
          runsIn[environment],
          true,
          choice("Environment", environment, Object.keys(runsIn), (value) =>
            set({ environment: value, offset: state.offset }),
          ),
        ),
      ),
      card(
        "Every learner and environment",
        fields(search(state, "Search")),
        cellsTable(cells),
        muted("Means over the seeds. Here ± gives the standard deviation between them."),
      ),
    ];
  });
}

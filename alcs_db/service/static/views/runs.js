import { h } from "../dom.js";
import { card, failed, fields, fold, heading, link, muted, notice, page, search, select } from "../parts.js";
import { ERROR_KEY, playCells } from "../play.js";
import { changed, set } from "../router.js";
import { load } from "../server.js";
import { paging, table } from "../table.js";
import { count, titled } from "../text.js";
import { runsOf, toggled } from "./curves.js";

const FILTERS = ["learner", "environment", "experiment", "tag"];
const COLUMNS = [
  "chosen",
  "run",
  "learner",
  "environment",
  "populations",
  "rules",
  "knowledge",
  "frozen_steps",
  "frozen_reward",
  "frozen_trials",
  "steps",
  "exploit_trials",
  "trials",
  "seed",
  "status",
  "tags",
  "note",
  "started_at",
];

function emptyStore() {
  const answer = load("store");
  const { data } = answer;
  if (!data) return failed(answer);
  if (data.read_only) return notice("empty", "This store has no runs, and it is published read-only.");
  return notice(
    "empty",
    h("p", {}, "This store has no runs yet. Train one into it, then reload:"),
    h("code", {}, `ALCS_STORE=${location.origin} alcs train beacs Woods101 --slip 0.25 --compact`),
  );
}

// Checkpoints can be hundreds, so they unfold.
function populations({ run, populations: labels }) {
  const chip = (label) => link("population", { reference: `${run}:${label}` }, label, "chip");
  const early = labels.filter((label) => /^trial-\d/.test(label));
  if (early.length <= 2) return labels.map(chip);
  return [
    labels.filter((label) => !early.includes(label)).map(chip),
    fold(`${early.length} at checkpoints`, early.map(chip)),
  ];
}

export function runsView(state) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, state[name]]));
  const chosen = runsOf(state);
  const cells = {
    ...playCells,
    chosen: (row) =>
      h("input", {
        type: "checkbox",
        "aria-label": `Overlay ${row.run}`,
        checked: chosen.includes(row.run),
        onchange: () => set({ runs: toggled(chosen, row.run), offset: state.offset }),
      }),
    run: (row) => link("run", { name: row.run }, row.run),
    environment: (row) => [row.environment, row.slip > 0 && `, slip ${row.slip}`],
    populations,
    tags: (row) => row.tags.map((tag) => h("a", { href: changed({ tag }), class: "chip" }, tag)),
    started_at: (row) => row.started_at.slice(0, 10),
    status: (row) => h("span", { class: `status ${row.status}` }, row.status),
  };
  const styles = { run: "name", populations: "chips", note: "prose", started_at: "unbroken" };
  const titles = { chosen: h("span", { class: "unseen" }, "overlay"), trials: "training trials" };
  return page(load("runs", { ...paging(state), ...filters }), ({ runs, facets, legend }) =>
    !facets.runs
      ? [heading("Runs"), emptyStore()]
      : [
          heading(
            "Runs",
            null,
            h("span", { class: "muted" }, `${count(facets.runs, "run")} in this store`),
            chosen.length > 0 &&
              link(
                "curves",
                { runs: state.runs },
                `Overlay the curves of ${count(chosen.length, "run")}`,
                "button primary",
              ),
          ),
          card(
            null,
            fields(
              search(state, "Search names, tags and notes"),
              FILTERS.map(
                (name) =>
                  (facets[name]?.length > 0 || state[name]) &&
                  select(state, name, name[0].toUpperCase() + name.slice(1), facets[name] ?? []),
              ),
            ),
            table("Runs", runs, {
              columns: COLUMNS,
              cells,
              styles,
              titles,
              sorts: true,
              pinned: "run",
              always: ["chosen"],
              unsorted: ["chosen", "frozen_trials", "exploit_trials"],
              empty: ["No run fits. ", link("runs", { runs: state.runs }, "Clear the search and filters")],
            }),
            muted("Tick runs to lay their curves over each other. ", titled(legend), " ", ERROR_KEY),
          ),
        ],
  );
}

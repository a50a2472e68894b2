import { card, count, form, h, heading, input, link, notice, select } from "./dom.js";
import { table } from "./table.js";
import { get } from "./url.js";

export async function runsView(state) {
  const { runs, facets, legend } = await get("runs", state);
  if (!facets.runs) {
    return [heading("Runs"), notice("empty", h("p", {}, "This store has no runs yet. Train one into it, then reload:"),
      h("code", {}, `ALCS_STORE=${location.origin} alcs train beacs Woods101 --slip 0.25 --compact`))];
  }
  const filters = ["learner", "environment", "experiment", "tag"].filter((name) => facets[name]?.length);
  const cells = {
    run: (row) => link("run", { name: row.run }, row.run),
    populations: (row) => row.populations.slice(-5).map((label) => link("population", { reference: `${row.run}:${label}` }, label, "chip")),
    tags: (row) => row.tags.map((tag) => link("runs", { tag }, tag, "chip")),
    started_at: (row) => row.started_at.slice(0, 10),
    status: (row) => h("span", { class: `status ${row.status}` }, row.status),
  };
  return [
    heading("Runs", null, h("span", { class: "muted" }, `${count(facets.runs, "run")} in this store`)),
    card(null,
      form(input(state, "search", "Search names, tags and notes"), filters.map((name) => select(state, name, `Any ${name}`, facets[name]))),
      table(runs, { cells, hide: ["experiment", "reward"], empty: ["No run fits. ", link("runs", {}, "Clear the search and filters")] }),
      h("p", { class: "muted" }, legend)),
  ];
}

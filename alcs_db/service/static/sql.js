import { card, count, h, heading, link, notice } from "./dom.js";
import { table } from "./table.js";
import { address, get, go, post } from "./url.js";

const ROWS_SHOWN = 500;
const EXAMPLES = {
  "Rules and knowledge by learner": "SELECT learner, label, count(*) AS runs, round(avg(rules)) AS rules, round(avg(knowledge), 1) AS knowledge\nFROM populations\nGROUP BY ALL\nORDER BY ALL",
  "The best run in each environment": "SELECT environment, arg_max(run, (frozen_reward, -frozen_steps)) AS run, max(frozen_reward) AS frozen_reward\nFROM populations\nWHERE label = 'final' AND frozen_reward NOT NULL\nGROUP BY ALL\nORDER BY ALL",
  "Reliable rules of the newest population": "SELECT condition, action_names, effect, quality, fitness\nFROM rules\nWHERE population_id = (SELECT max(population_id) FROM populations) AND reliable\nORDER BY fitness DESC",
  "Why rules were removed": "SELECT reason, count(*) AS rules\nFROM verdict\nWHERE NOT kept\nGROUP BY ALL\nORDER BY rules DESC",
};

async function download(query, outcome) {
  try {
    const response = await post("sql", { query }, "text/csv");
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: "query.csv" }).click();
    URL.revokeObjectURL(href);
    const cut = response.headers.get("X-Alcs-Cut");
    outcome.replaceChildren(cut ? notice("note", cut) : "");
  } catch (error) {
    outcome.replaceChildren(notice("error", error.message));
  }
}

async function answer(query) {
  if (!query) return notice("empty", "Write one SELECT, or pick an example.");
  try {
    const data = await (await post("sql", { query, limit: ROWS_SHOWN })).json();
    const outcome = h("div", {});
    const title = data.cut ? `The first ${count(data.rows.length, "row")}` : count(data.rows.length, "row");
    return card([title, h("button", { onclick: () => download(query, outcome) }, "Download CSV")], outcome,
      data.cut && notice("note", "The result is cut here. The download holds more, up to the server's limit."),
      table(data, { verbatim: true, empty: "The query gave no rows." }));
  } catch (error) {
    return notice("error code", error.message);
  }
}

let schema = null;

export async function sqlView({ q }) {
  schema ??= await get("store");
  const run = () => go(address("sql", { q: editor.value.trim() }));
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run();
  const editor = h("textarea", { name: "q", rows: 7, spellcheck: "false", "aria-label": "Query", placeholder: "FROM runs LIMIT 10", onkeydown }, q);
  const view = ({ name, columns }) => h("details", {}, h("summary", {}, name), h("p", { class: "code" }, columns.join(", ")));
  return [
    heading("SQL"),
    h("div", { class: "console" },
      h("div", { class: "stack" },
        card(null, editor, h("p", {}, h("button", { class: "primary", onclick: run }, "Run"),
          h("span", { class: "muted" }, ` Ctrl+Enter. Read-only, and at most ${schema.max_seconds} seconds.`))),
        await answer(q)),
      h("aside", {},
        card("Examples", h("ul", {}, Object.entries(EXAMPLES).map(([title, query]) => h("li", {}, link("sql", { q: query }, title))))),
        card("Views", schema.views.map(view)))),
  ];
}

import { h } from "../dom.js";
import {
  action,
  button,
  card,
  destination,
  download,
  fold,
  heading,
  leadTo,
  notice,
  page,
  problemOf,
  when,
} from "../parts.js";
import { address, set } from "../router.js";
import { ruleLink } from "../rules.js";
import { expire, load, posting, request } from "../server.js";
import { pageOf, table } from "../table.js";
import { count } from "../text.js";

const ROWS_SHOWN = 500;
const CHARACTERS_SHOWN = 60; // of a long value, until it is unfolded
const FEW_VALUES = 4;
const EXAMPLES = {
  "Rules and knowledge by learner": `
SELECT learner, label, count(*) AS runs, round(avg(rules)) AS rules, round(avg(knowledge), 1) AS knowledge
FROM populations
GROUP BY ALL
ORDER BY ALL`,
  "The best run in each environment": `
SELECT environment, arg_max(run, (frozen_reward, -frozen_steps)) AS run, max(frozen_reward) AS frozen_reward
FROM populations
WHERE label = 'final' AND frozen_reward NOT NULL
GROUP BY ALL
ORDER BY ALL`,
  "Reliable rules of the newest population": `
SELECT run, label, rule_no, condition, action_names, effect, quality, fitness
FROM rules
WHERE population_id = (SELECT max(population_id) FROM populations WHERE learner <> 'policy') AND reliable
ORDER BY fitness DESC`,
  "Why rules were removed": `
SELECT reason, count(*) AS rules
FROM verdict
WHERE NOT kept
GROUP BY ALL
ORDER BY rules DESC`,
  "Which operators made the rules that CRACS keeps": `
SELECT operator, count(*) AS rules
FROM rules
WHERE label = 'cracs'
GROUP BY ALL
ORDER BY rules DESC`,
};

// A long value would make its whole row tall, so it is folded, unless the result is little else, as a plan is.
function valueCell(value, open) {
  const characters = [...value.replace(/\s+/g, " ")];
  if (characters.length <= CHARACTERS_SHOWN && !value.includes("\n")) return h("code", {}, value);
  const start = `${characters.slice(0, CHARACTERS_SHOWN).join("")}…`;
  return h(
    "details",
    { key: value, open },
    h("summary", {}, h("code", {}, start)),
    h("code", { class: value.includes("\n") && "lines" }, value),
  );
}

// Columns go by their number, from 1, which is also what the server sorts by.
function result(state, { columns: names, rows: values, numeric }) {
  const columns = names.map((_, at) => String(at + 1));
  const rows = values.map((row) => Object.fromEntries(row.map((value, at) => [at + 1, value])));
  const each = (make) => Object.fromEntries(columns.map((column, at) => [column, make(names[at], at, column)]));
  const [run, label] = ["run", "label"].map((name) => names.indexOf(name) + 1);
  const cell = (name, at, column) => (row) => {
    if (row[column] === null) return h("span", { class: "null" }, "null");
    const isRule = ["rule_no", "subsumer"].includes(name) && row[run] && row[label];
    return isRule
      ? ruleLink(`${row[run]}:${row[label]}`, row[column])
      : valueCell(row[column], rows.length * columns.length <= FEW_VALUES);
  };
  return table("Result", pageOf({ columns, rows }, state.offset), {
    sorts: true,
    always: columns,
    pinned: String(run),
    titles: each((name) => name),
    cells: each(cell),
    styles: each((_, at) => (numeric[at] ? "number" : "value")),
    empty: "The query gave no rows.",
  });
}

function answer(state, memory) {
  if (!state.q) return notice("empty", "Write one SELECT, or pick an example.");
  const question = { query: state.q, sort: Number(state.sort) || null, descending: Boolean(state.descending) };
  const { error, ...loaded } = load("sql", { ...question, limit: ROWS_SHOWN, as_text: true }, { post: true });
  const save = async () => {
    const response = await request("sql", posting(question, "text/csv"));
    download("query.csv", await response.blob());
    memory.keep({ cut: [state.q, response.headers.get("X-Alcs-Cut")] });
  };
  const title = (data) => `${data.cut ? "The first " : ""}${count(data.rows.length, "row")}`;
  const show = (data) =>
    card(
      [loaded.pending ? "Running…" : title(data), action(memory, "Download CSV", save)],
      problemOf(memory),
      memory.cut?.[0] === state.q && memory.cut[1] && notice("note", memory.cut[1]),
      data.cut && notice("note", "The result is cut here. The download holds more, up to the server's limit."),
      result(state, data),
    );
  return error ? notice("error code", error) : when(loaded, show, "Running…");
}

export const sqlView = (state, memory) =>
  page(load("store", {}, { lasting: true }), (schema) => {
    const draft = state.draft ?? state.q ?? "";
    const run = () => {
      expire();
      set({ q: draft, draft: null, sort: null, descending: null });
    };
    const onkeydown = (event) => (event.key === "Enter" && (event.ctrlKey || event.metaKey) ? run() : undefined);
    const oninput = (event) => set({ draft: event.target.value, offset: state.offset }, { typing: true });
    return [
      heading("SQL"),
      h(
        "div",
        { class: "beside wide-first" },
        h(
          "div",
          {},
          destination(
            "query",
            card(
              null,
              h("textarea", {
                rows: 7,
                spellcheck: "false",
                "aria-label": "Query",
                placeholder: "FROM runs LIMIT 10",
                value: draft,
                oninput,
                onkeydown,
              }),
              h(
                "p",
                {},
                button("Run", run, { primary: true }),
                h("span", { class: "muted" }, ` Ctrl+Enter. Read-only, and at most ${schema.max_seconds} seconds.`),
              ),
            ),
          ),
          answer(state, memory),
        ),
        h(
          "div",
          {},
          card(
            "Examples",
            h(
              "ul",
              { class: "spaced" },
              Object.entries(EXAMPLES).map(([title, q]) =>
                h("li", {}, h("a", { href: address("sql", { q: q.trim() }), onclick: leadTo("query") }, title)),
              ),
            ),
          ),
          card(
            "Views",
            schema.views.map(({ name, columns }) => fold(name, h("p", { class: "code" }, columns.join(", ")))),
          ),
        ),
      ),
    ];
  });

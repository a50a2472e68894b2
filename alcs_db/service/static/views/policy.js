// A short list of rules that plays well: of any size that was found, or as it is stored.
import { h } from "../dom.js";
import { framed } from "../frame.js";
import {
  action,
  card,
  destination,
  download,
  facts,
  failed,
  fields,
  form,
  input,
  leadTo,
  link,
  muted,
  notice,
  problemOf,
  slider,
  when,
} from "../parts.js";
import { ERROR_KEY, playCells, playFacts } from "../play.js";
import { address, changed, go, query, set } from "../router.js";
import { figuresKey, ruleTable, symbolKey, symbolsSwitch } from "../rules.js";
import { load, posting, request, requestJson } from "../server.js";
import { table } from "../table.js";
import { count } from "../text.js";

const FORMS = [
  { name: "Python", ending: ".py" },
  { name: "DuckDB SQL", ending: ".sql", dialect: "duckdb" },
  { name: "SQLite SQL", ending: ".sql", dialect: "sqlite" },
  { name: "Markdown", ending: ".md" },
  { name: "LaTeX", ending: ".tex" },
  { name: "JSON", ending: ".json" },
  { name: "CSV", ending: ".csv" },
];
const BUILDING = "Searching for short lists, and playing each. That takes from one second to the server's limit.";

const sizeOf = (list) => list.rules.rows.length;

const labelOf = (state, list) => state.label?.trim() || list.label;

// A policy that is not stored is sent along, and its file has the label that it would be stored under.
function downloads(state, memory, { reference, population, kind }, list) {
  const stored = !kind.is_learned;
  const label = stored ? list.label : labelOf(state, list);
  const figures = Object.entries(list).filter(([name]) => /^(frozen_|estimated_|logged_|departures)/.test(name));
  const unstored = stored ? null : { label, document: list.document, ...Object.fromEntries(figures) };
  const stem = `${population.run}-${label}`.replace(/[^\p{L}\p{N}]+/gu, "_");
  const save = ({ name, ending, dialect }) =>
    action(memory, name, async () => {
      const { text } = await requestJson("policy-file", posting({ reference, ending, dialect, unstored }));
      download((dialect ? `${stem}_${dialect}` : stem) + ending, new Blob([text]));
    });
  return h(
    "div",
    { class: "row", role: "group", "aria-label": "Download" },
    h("span", {}, "Download as"),
    FORMS.map(save),
  );
}

function storing(state, memory, about, list) {
  const store = load("store");
  if (!store.data) return failed(store);
  if (store.data.read_only) return muted("This store is read-only, so the policy cannot be kept in it.");
  const label = labelOf(state, list);
  const taken = about.siblings.some((sibling) => sibling.label === label);
  const reference = `${about.population.run}:${label}`;
  const keep = async () => {
    await request(`policies?${query({ reference: about.reference, label })}`, {
      method: "POST",
      body: list.document,
    });
  };
  const done = () => go(address("population", { reference }));
  const news = () => [link("population", { reference }, reference), " is stored."];
  return [
    form(
      input(state, "label", "Label", { placeholder: list.label }),
      action(memory, `Store as ${label}`, keep, { done, news, off: taken, primary: true, type: "submit" }),
    ),
    taken &&
      notice(
        "note",
        "This run has ",
        link("population", { reference }, label),
        " already. To store this one too, give it another label.",
      ),
  ];
}

function sizes(about, lists, chosen) {
  const source = about.population;
  const atRandom = Object.fromEntries(
    ["steps", "reward", "trials", "steps_error", "reward_error"].map((name) => [
      `frozen_${name}`,
      source[`random_${name}`],
    ]),
  );
  const rows = [
    ...lists.map((list) => ({ ...list, list, size: sizeOf(list) })),
    { ...source, size: `all ${source.rules} of ${source.label}` },
    { ...atRandom, size: "random actions" },
  ].filter((row) => row.frozen_steps != null);
  return (
    chosen.frozen_steps != null &&
    card(
      "Play at each size",
      table(
        "Play at each size",
        { columns: ["size", "frozen_reward", "frozen_steps", "frozen_trials"], rows },
        {
          titles: { size: "rules", frozen_trials: "trials" },
          rowStyle: (row) => row.list === chosen && "marked",
          cells: {
            ...playCells,
            size: (row) =>
              row.list ? h("a", { href: changed({ size: row.size }), onclick: leadTo("policy") }, row.size) : row.size,
          },
        },
      ),
      muted(
        "The longest is the usual policy. The others get a quarter of the usual search, and one whose mean is no " +
          "better than a shorter one's is left out. ",
        ERROR_KEY,
      ),
    )
  );
}

export const policyView = (state, memory) =>
  framed(state, (about) => {
    const { reference, population, unplayable } = about;
    const stored = !about.kind.is_learned;
    if (!stored && unplayable && !about.has_steps)
      return notice("empty", `${unplayable}, and no steps are on record, so no policy can be built here.`);
    const answer = load("policies", { reference }, { lasting: !stored });
    return [
      when(
        answer,
        ({ lists, how_to_read }) => {
          const list = lists.findLast((candidate) => sizeOf(candidate) <= Number(state.size || Infinity)) ?? lists[0];
          return h(
            "div",
            { class: !stored && "beside wider-second" },
            destination(
              "policy",
              card(
                `A policy of ${count(sizeOf(list), "rule")}`,
                lists.length > 1 &&
                  slider("Size", lists.indexOf(list), lists.length - 1, count(sizeOf(list), "rule"), (at) =>
                    set({ size: sizeOf(lists[at]) }),
                  ),
                facts({
                  ...playFacts(list),
                  "decisions at perceptions new to it (%)": list.unmet,
                }),
                h("p", {}, list.chosen),
                list.no_estimate && notice("note", list.no_estimate),
                list.lacks && notice("note", list.lacks),
                !stored &&
                  unplayable &&
                  notice(
                    "note",
                    `${unplayable}, so no play has checked this policy.`,
                    list !== lists.at(-1) && " It is shorter than the usual one, and may earn far less.",
                  ),
                downloads(state, memory, about, list),
                !stored && storing(state, memory, about, list),
                problemOf(memory),
                fields(muted("The first rule that matches decides."), symbolsSwitch(state)),
                symbolKey(about),
                ruleTable("The policy's rules", list.rules, stored && reference),
                figuresKey(how_to_read),
              ),
            ),
            !stored && sizes(about, lists, list),
          );
        },
        stored ? undefined : BUILDING,
      ),
      answer.error &&
        !stored &&
        muted("The store's owner can build one without the server's limits. It is then among the run's populations."),
    ];
  });

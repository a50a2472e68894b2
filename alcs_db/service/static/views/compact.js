// The preview of a compaction, and what a stored one did.
import { h } from "../dom.js";
import { framed } from "../frame.js";
import {
  action,
  card,
  checkbox,
  destination,
  facts,
  failed,
  fields,
  form,
  fold,
  input,
  leadTo,
  link,
  muted,
  notice,
  problemOf,
  select,
  when,
} from "../parts.js";
import { announce } from "../news.js";
import { ERROR_KEY, mean } from "../play.js";
import { address, changed, go, query } from "../router.js";
import {
  onward,
  ruleFields,
  ruleLink,
  ruleQuery,
  ruleTable,
  ruleText,
  searchReading,
  showAll,
  symbolKey,
  symbolsSwitch,
} from "../rules.js";
import { load, posting, requestJson } from "../server.js";
import { table } from "../table.js";
import { count, text, titled } from "../text.js";

const THRESHOLDS = { theta_r: "Reliable above (theta_r)", theta_exp: "Experienced above (theta_exp)" };
// Each with its label and its meaning.
const SWITCHES = {
  as_published: [
    "As published",
    "Give the exact result of CRACS's authors, in which a rule that the filter removes can still absorb others. That can lose tested sequences.",
  ],
  transfer_rewards: [
    "Transfer rewards",
    "A kept rule's rewards become the mean over it and the rules that it absorbs, weighed by their experience.",
  ],
  drop_unreliable: [
    "Drop unreliable",
    "Also remove every rule whose quality is not above theta_r, even where no other rule matches.",
  ],
};
const OTHER_METHODS = { cover: "Cover", cra: "CRA", cra2: "CRA2", pdrc: "PDRC", qrc: "QRC" };
const NO_TRANSITIONS =
  "it needs the steps that can occur, and these rules have neither an environment nor a record of steps";

const removedIn = (reasons) => Object.values(reasons).reduce((a, b) => a + b, 0);
const isCracs = (state) => (state.method || "cracs") === "cracs";
const impossible = (about, method) =>
  Object.hasOwn(OTHER_METHODS, method) && !about.has_transitions && about.kind.has_effects;

function optionsOf(state) {
  const names = ["method", ...(isCracs(state) ? Object.keys({ ...THRESHOLDS, ...SWITCHES }) : [])];
  return Object.fromEntries(
    names
      .map((name) => [
        name,
        String(state[name] ?? "")
          .trim()
          .replace(",", "."),
      ])
      .filter(([, value]) => value),
  );
}

function problemWith(state, about) {
  const { method, theta_r = 0, theta_exp = "0" } = optionsOf(state);
  if (impossible(about, method)) return `${OTHER_METHODS[method]} cannot be used here: ${NO_TRANSITIONS}.`;
  if (!(theta_r >= 0 && theta_r <= 1)) return `"${THRESHOLDS.theta_r}" is a quality, from 0 to 1.`;
  return !/^\d{1,15}$/.test(theta_exp) && `"${THRESHOLDS.theta_exp}" is a whole number of steps, such as 20.`;
}

function settings(state, about) {
  if (!about.kind.has_effects)
    return h(
      "p",
      {},
      "Paired-effector rules have no effects, so those with the same condition and phenotype are merged.",
    );
  const methods = Object.entries(OTHER_METHODS).map(([value, name]) => [
    value,
    name + (impossible(about, value) ? " (needs an environment)" : ""),
    impossible(about, value),
  ]);
  return [
    fields(
      select(state, "method", "Method", methods, { none: "CRACS", clears: { reason: null } }),
      isCracs(state) &&
        Object.entries(THRESHOLDS).map(([name, label]) =>
          input(state, name, label, { inputmode: "decimal", placeholder: `${about.population[name]}, as trained` }),
        ),
    ),
    isCracs(state) &&
      h(
        "div",
        { class: "switches" },
        Object.entries(SWITCHES).map(([name, [label, meaning]]) => checkbox(state, name, label, meaning)),
      ),
  ];
}

// What is stored is what the fields say at the click, whether or not its preview has come.
function storing(state, memory, about, { data, error, pending }) {
  const store = load("store");
  if (!store.data) return failed(store);
  if (store.data.read_only) return muted("This store is read-only, so the preview cannot be stored.");
  const label = state.label?.trim();
  const holder = !pending && data?.holder;
  const keep = async () => {
    const options = { ...optionsOf(state), label: label || null };
    const { rows } = await requestJson("compact", posting({ populations: [about.reference], options }));
    const reference = rows[0].population;
    await requestJson(`figures?${query({ reference })}`, { method: "POST" }).catch((error) =>
      announce("error", `${reference} is stored, but without its figures. ${error.message}`),
    );
    return reference;
  };
  const done = (reference) => go(address("compact", onward({ reference })));
  const news = (reference) => [link("compact", { reference }, reference), " is stored."];
  const unseenClash = pending && about.siblings.some((sibling) => sibling.label === (label || data?.label));
  const storedLink =
    holder &&
    link(
      holder === "same" ? "compact" : "population",
      onward({ reference: `${about.population.run}:${data.label}` }),
      data.label,
    );
  return [
    form(
      input(state, "label", "Label", { placeholder: !label && data?.label }),
      action(memory, "Store", keep, {
        done,
        news,
        off: Boolean(error || holder || unseenClash),
        primary: true,
        type: "submit",
      }),
      muted("The original stays as it is."),
    ),
    holder === "same" && notice("note", "This compaction is stored already, as ", storedLink, "."),
    holder === "other" &&
      notice(
        "note",
        "The label ",
        storedLink,
        " is taken by another population of this run. Give this one another label.",
      ),
    problemOf(memory),
  ];
}

function effectCard(about, question, outdated, removals) {
  const { method, settings: used, source, before, reasons, meanings, knowledge } = removals;
  const removed = removedIn(reasons);
  const why = Object.entries(reasons)
    .sort((a, b) => b[1] - a[1])
    .map(([reason, rules]) => ({ reason, rules, meaning: meanings[reason] }));
  return h(
    "div",
    { class: "beside even" },
    card(
      "Settings and reasons",
      facts({ method, ...used, removed: `${removed} of ${before}, or ${text((100 * removed) / (before || 1))}%` }),
      h("p", {}, "Made from ", link("population", onward({ reference: source }), source), "."),
      why.length > 0 &&
        table(
          "Reasons",
          { columns: ["reason", "rules", "meaning"], rows: why },
          {
            cells: {
              reason: (row) =>
                h("a", { href: changed({ reason: row.reason }), onclick: leadTo("removed") }, row.reason),
            },
            styles: { meaning: "text" },
          },
        ),
    ),
    card(
      "Knowledge and play",
      // The figures below can come sooner, and a verdict on other settings must not stand beside them.
      knowledge &&
        h(
          "div",
          { class: outdated && "withheld" },
          knowledge === "kept"
            ? h("p", {}, "It knows as much as before.")
            : notice("note", `With these settings, knowledge ${knowledge.replace(/\d\S*/g, "$&%")}.`),
        ),
      measured(load("effect", question)),
      knowledge && muted("Knowledge is the share of the possible changes that a reliable rule expects."),
      about.unplayable && muted(`${about.unplayable}, so play cannot be measured here.`),
    ),
  );
}

// The figures of other settings would mislead, so none stand meanwhile.
const measured = (answer) =>
  when(
    answer.pending ? {} : answer,
    (figures) => [
      table("Before and after", figures, {
        cells: {
          figure: (row) => titled(row.figure),
          before: (row) => mean(row, "before"),
          after: (row) => mean(row, "after"),
        },
      }),
      figures.rows.some((row) => row.figure === "frozen_trials") && muted("Both play the same trials. ", ERROR_KEY),
    ],
    "Measuring…",
  );

function removedCard(state, about, { source, removed, reasons, subsumers }) {
  const total = removedIn(reasons);
  const cells = {
    rule: (row) => [
      ruleText(row.rule),
      row.subsumer != null &&
        fold("The rule that absorbed it", h("div", { class: "quote" }, ruleText(subsumers[row.subsumer]))),
    ],
    subsumer: (row) => ruleLink(source, row.subsumer),
  };
  const empty = total ? ["No removed rule fits. ", showAll("Show all", "reason")] : "Every rule stays.";
  return card(
    `${count(total, "rule")} ${state.preview ? "would be removed" : "removed"}`,
    ruleFields(state, about, select(state, "reason", "Reason", Object.keys(reasons)), symbolsSwitch(state)),
    symbolKey(about),
    searchReading(removed),
    ruleTable("Removed rules", removed, source, { cells, sorts: true, empty }),
  );
}

export const compactView = (state, memory) =>
  framed(state, (about) => {
    const { preview, reason } = state;
    const question = { reference: about.reference, ...(preview && { preview, ...optionsOf(state) }) };
    const error = preview && problemWith(state, about);
    const answer = error
      ? { error }
      : load("removals", { ...question, ...ruleQuery(state), reason, label: preview && state.label?.trim() });
    return [
      preview && card("Compact", settings(state, about), storing(state, memory, about, answer)),
      when(answer, (data) => [
        effectCard(about, question, answer.pending, data),
        destination("removed", removedCard(state, about, data)),
      ]),
    ];
  });

// Rules and perceptions, in words or as symbols. The choice between those goes along every link to rules.
import { h } from "./dom.js";
import { checkbox, fields, fold, link, muted, search, select } from "./parts.js";
import { changed, here } from "./router.js";
import { paging, table } from "./table.js";
import { count } from "./text.js";

const OUTCOMES_SHOWN = 2;
const NOTATION =
  "A condition has a symbol for each attribute, in this order, and # where any will do. In an effect, # means no change, " +
  "a number after a colon is a count, and braces hold probabilities. In a policy's condition, braces hold a set or a range.";

const inSymbols = () => Boolean(here().state.symbols);
export const onward = (state) => ({ ...state, symbols: here().state.symbols });
export const ruleLink = (reference, number, label = String(number)) =>
  number != null && link("rule", onward({ reference, number }), label);
export const inChosenForm = (both) => both && (inSymbols() ? h("code", {}, both.symbols) : both.words);

// A sentence in which each "rule N" is a link.
export const withLinks = (sentence, reference) =>
  sentence.split(/\b([Rr]ule \d+)\b/).map((part, at) => (at % 2 ? ruleLink(reference, part.slice(5), part) : part));

export function ruleText(rule, { symbols = inSymbols(), whole = false } = {}) {
  const [condition, action, outcomes] = symbols ? rule.symbols : rule.words;
  const shown = whole || outcomes.length <= OUTCOMES_SHOWN + 1 ? outcomes.length : OUTCOMES_SHOWN;
  const line = (word, content) =>
    h(
      "div",
      { class: "line" },
      h("span", { class: "word" }, word, " "),
      symbols ? h("code", {}, content) : h("span", {}, content),
    );
  return h(
    "div",
    { class: "rule" },
    line("if", condition),
    line("do", h("b", {}, action)),
    outcomes.slice(0, shown).map((outcome, at) => line(at ? "or" : "then", outcome)),
    outcomes.length > shown &&
      h(
        "details",
        { key: condition + action },
        h("summary", {}, count(outcomes.length - shown, "less likely outcome")),
        outcomes.slice(shown).map((outcome) => line("or", outcome)),
      ),
    symbols && rule.mark && line("mark", rule.mark),
  );
}

// A table whose rows each have a `rule`. `reference` is where its numbers lead, if anywhere.
export function ruleTable(name, data, reference, { lead = ["rule_no"], cells, ...options } = {}) {
  const columns = [...lead, "rule", ...data.columns.filter((column) => !lead.includes(column))];
  const ruleCells = {
    rule: (row) => ruleText(row.rule),
    rule_no: (row) => (reference ? ruleLink(reference, row.rule_no) : row.rule_no),
  };
  const titles = { rule: "what it says", ...options.titles };
  return table(name, data, {
    columns,
    unsorted: ["rule"],
    styles: { rule: "prose" },
    ...options,
    titles,
    cells: { ...ruleCells, ...cells },
  });
}

// What of a state a route that lists rules takes.
export const ruleQuery = ({ attribute, value, actions, ...rest }) => ({ attribute, value, actions, ...paging(rest) });

// A link that clears the search, the filter, and the view's own filters with these `names`.
export function showAll(label, ...names) {
  const cleared = ["search", "attribute", "value", "actions", ...names].map((name) => [name, null]);
  return h("a", { href: changed(Object.fromEntries(cleared)) }, label);
}

// The search and the filter of a list of rules, with `more` fields of the view's own.
export function ruleFields(state, { attributes, actions }, ...more) {
  const numbered = (names) => names.map((name, number) => [String(number), name]);
  const tested = state.attribute && attributes[state.attribute];
  return [
    fields(search(state, "Search words, symbols or a rule's number"), more),
    fields(
      select(state, "attribute", "Condition tests", numbered(attributes.map(({ name }) => name)), {
        none: "anything",
        clears: { value: null },
      }),
      tested && select(state, "value", "For the value", tested.symbols),
      select(state, "actions", "First action", numbered(actions)),
    ),
  ];
}

// How the server took the search for this page of rules.
export const searchReading = ({ read_as }) =>
  read_as.length > 0 &&
  muted(
    `Rules where ${read_as.join(", and ")}.`,
    read_as.some((term) => term.endsWith("the condition")) && " Words after “then” are looked for in the outcomes.",
  );

export const symbolsSwitch = (state) => checkbox(state, "symbols", "Symbols");

export function symbolKey({ attributes, actions }, open = false) {
  const meaning = ([symbol, name]) =>
    h("span", { class: "pair" }, h("code", {}, symbol), name !== symbol && ` ${name}`, " ");
  const alike = attributes.length > 1 &&
    new Set(attributes.map(({ symbols }) => JSON.stringify(symbols))).size === 1;
  const rows = attributes.map(({ name, symbols }, index) => ({ place: index + 1, attribute: name, symbols }));
  const content = [
    muted(NOTATION),
    alike
      ? [
          h("p", {}, h("b", {}, "Attributes: "), attributes.map((attribute) => attribute.name).join(", ")),
          h("p", {}, h("b", {}, "Symbols: "), attributes[0].symbols.map(meaning)),
        ]
      : table(
          "Attributes",
          { columns: ["place", "attribute", "symbols"], rows },
          { cells: { symbols: (row) => row.symbols.map(meaning) }, styles: { symbols: "prose" } },
        ),
    h(
      "p",
      {},
      h("b", {}, "Actions: "),
      actions.map((name, number) => meaning([String(number), name])),
    ),
  ];
  return (
    (open || inSymbols()) &&
    h(
      "div",
      { class: "key" },
      open ? content : h("details", { open: attributes.length <= 12 }, h("summary", {}, "Key to the symbols"), content),
    )
  );
}

export const figuresKey = (paragraphs) =>
  fold(
    "How to read a rule",
    paragraphs.map((paragraph) => muted(paragraph)),
  );

// Rules and perceptions, in words or as symbols. The choice between those goes along every link to rules.
import { h } from "./dom.js";
import { checkbox, fold, link, muted, search } from "./parts.js";
import { here } from "./router.js";
import { table } from "./table.js";
import { count } from "./text.js";

const OUTCOMES_SHOWN = 2;
const NOTATION =
  "A condition has a symbol for each attribute, in this order, and # where any will do. In an effect, # means no change, " +
  "a number after a colon is a count, and braces hold probabilities. In a policy's condition, braces hold a set or a range.";

const inSymbols = () => Boolean(here().state.symbols);
export const onward = (state) => ({ ...state, symbols: here().state.symbols });
export const ruleLink = (reference, number, label = String(number)) =>
  number != null && link("rule", onward({ reference, number }), label);
export const said = (both) => both && (inSymbols() ? h("code", {}, both.symbols) : both.words);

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
  const own = {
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
    cells: { ...own, ...cells },
  });
}

export const ruleSearch = (state) => search(state, "Search words, symbols or a rule's number");
export const symbolsSwitch = (state) => checkbox(state, "symbols", "Symbols");

export function symbolKey({ attributes, actions }, open = false) {
  const meaning = ([symbol, name]) =>
    h("span", { class: "pair" }, h("code", {}, symbol), name !== symbol && ` ${name}`, " ");
  const alike = attributes.length > 1 && new Set(attributes.map((one) => JSON.stringify(one.symbols))).size === 1;
  const rows = attributes.map((one, at) => ({ place: at + 1, attribute: one.name, symbols: one.symbols }));
  const content = [
    muted(NOTATION),
    alike
      ? [
          h("p", {}, h("b", {}, "Attributes: "), attributes.map((one) => one.name).join(", ")),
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

export const figuresKey = (kind) =>
  fold(
    "How to read a rule",
    muted(
      {
        policy:
          "The first rule that matches decides. Usage is a rule's share of the decisions, and loss is how far the " +
          "expected return falls without it.",
        paired:
          "Reward ranks the rules that match one perception: the one in use has 0. Advantage is how much better a " +
          "rule's trials turned out than that one's. Experience counts those trials, and numerosity its copies.",
        rules:
          "Where its condition holds, a rule takes its action, and expects what is listed after it to change. All " +
          "else stays as it is. Quality is how often a rule's expectation has lately come true. Reward is the " +
          "return that it expects, and fitness is that weighed by quality: the fittest matching rule is chosen. " +
          "Experience counts the steps that it learned from, and numerosity its copies.",
      }[kind],
    ),
  );

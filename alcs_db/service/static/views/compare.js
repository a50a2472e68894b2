import { h } from "../dom.js";
import { card, failed, fields, heading, link, muted, notice, referenceField, select, when } from "../parts.js";
import { ERROR_KEY } from "../play.js";
import {
  onward,
  ruleFields,
  ruleLink,
  ruleQuery,
  ruleTable,
  inChosenForm,
  searchReading,
  showAll,
  symbolKey,
  symbolsSwitch,
} from "../rules.js";
import { load } from "../server.js";
import { table } from "../table.js";
import { grouped, titled } from "../text.js";

const offersFor = (state, name, other) => load("offers", { typed: state[name]?.trim(), beside: state[other]?.trim() });

const side = (state, name, offers) =>
  referenceField(state, name, name.toUpperCase(), offers.data?.references, {
    placeholder: "RUN or RUN:LABEL",
    clears: { relation: null, policy: null, transitions: null },
  });

const withCode = (sentence) => sentence.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

function comparison(state, data) {
  const { a, b, overview, policy, transitions, rules } = data;
  const cells = {
    perception: (row) =>
      link("population", onward({ reference: a, at: row.perception.symbols }), inChosenForm(row.perception)),
    next: (row) => inChosenForm(row.next),
    rule_a: (row) => ruleLink(a, row.rule_a),
    rule_b: (row) => ruleLink(b, row.rule_b),
  };
  const differences = (title, page, pagedBy, empty) =>
    card(
      page.total ? `${title}: ${grouped(page.total)}` : title,
      table(title, page, {
        cells,
        pagedBy,
        hide: ["action"],
        titles: { name: "action" },
        styles: { perception: "prose", next: "text" },
        pinned: null,
        empty,
      }),
    );
  return [
    symbolKey(data.names),
    card(
      "Overview",
      table("Overview", overview, {
        titles: {
          a: ["A: ", link("population", onward({ reference: a }), a)],
          b: ["B: ", link("population", onward({ reference: b }), b)],
        },
        cells: {
          item: ({ part, item }) =>
            ({ parameters: item.split(/(?<=[._])/).map((piece) => [piece, h("wbr", {})]), metrics: titled(item) })[
              part
            ] ?? `${part} ${item}`,
        },
        hide: ["part"],
        styles: { item: "tight", a: "tight", b: "tight" },
      }),
      overview.rows.some((row) => row.part === "metrics" && `${row.a}${row.b}`.includes("±")) && muted(ERROR_KEY),
    ),
    data.not_compared
      ? card("Policies and transitions are not compared", h("p", {}, withCode(data.not_compared)))
      : [
          differences("Where their policies differ", policy, "policy", "They take the same first action everywhere."),
          data.models &&
            differences(
              "Transitions that only one knows",
              transitions,
              "transitions",
              "They know the same transitions.",
            ),
        ],
    card(
      "Rules",
      ruleFields(state, data.names, select(state, "relation", "Relation", data.relations)),
      searchReading(rules),
      ruleTable("Rules", rules, null, {
        lead: ["relation", "rule_a", "rule_b"],
        cells,
        sorts: true,
        empty: ["No rule fits. ", showAll("Show all", "relation")],
      }),
    ),
  ];
}

export function compareView(state) {
  const [a, b] = [state.a?.trim(), state.b?.trim()];
  const { relation, policy, transitions } = state;
  const [offersA, offersB] = [offersFor(state, "a", "b"), offersFor(state, "b", "a")];
  return [
    heading("Compare"),
    card(
      null,
      fields(side(state, "a", offersA), side(state, "b", offersB), symbolsSwitch(state)),
      failed(offersA) || failed(offersB),
    ),
    a && b
      ? when(load("compare", { a, b, relation, policy, transitions, ...ruleQuery(state) }), (data) =>
          comparison(state, data),
        )
      : notice(
          "empty",
          "Name two populations. Start typing to be offered those that can be compared, or ",
          link("runs", {}, "find them among the runs"),
          ".",
        ),
  ];
}

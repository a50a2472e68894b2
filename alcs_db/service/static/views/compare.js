import { h } from "../dom.js";
import { card, fields, heading, link, notice, referenceField, select, when } from "../parts.js";
import { changed } from "../router.js";
import { onward, ruleLink, ruleSearch, ruleTable, said, symbolKey, symbolsSwitch } from "../rules.js";
import { load } from "../server.js";
import { paging, table } from "../table.js";
import { grouped, titled } from "../text.js";

function side(state, name, other) {
  const { data } = load("offers", { typed: state[name]?.trim(), beside: state[other]?.trim() });
  return referenceField(state, name, name.toUpperCase(), data?.references, {
    placeholder: "RUN or RUN:LABEL",
    clears: { relation: null, policy: null, transitions: null },
  });
}

function comparison(state, data) {
  const { a, b, overview, policy, transitions, rules } = data;
  const none = (agreement) => (data.same_world ? agreement : "This needs one environment that both populations have.");
  const cells = {
    perception: (row) => link("population", onward({ reference: a, at: row.perception.symbols }), said(row.perception)),
    next: (row) => said(row.next),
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
        empty: none(empty),
      }),
    );
  const about = state.symbols && load("about", { reference: a }).data;
  return [
    about && symbolKey(about),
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
    ),
    differences("Where their policies differ", policy, "policy", "They take the same first action everywhere."),
    data.models &&
      differences("Transitions that only one knows", transitions, "transitions", "They know the same transitions."),
    card(
      "Rules",
      fields(ruleSearch(state), select(state, "relation", "Relation", data.relations)),
      ruleTable("Rules", rules, null, {
        lead: ["relation", "rule_a", "rule_b"],
        cells,
        sorts: true,
        empty: ["No rule fits. ", h("a", { href: changed({ search: null, relation: null }) }, "Show all")],
      }),
    ),
  ];
}

export function compareView(state) {
  const [a, b] = [state.a?.trim(), state.b?.trim()];
  const { relation, policy, transitions } = state;
  return [
    heading("Compare"),
    card(null, fields(side(state, "a", "b"), side(state, "b", "a"), symbolsSwitch(state))),
    a && b
      ? when(load("compare", { a, b, relation, policy, transitions, ...paging(state) }), (data) =>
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

// One rule: what it says, where it matches, what compactions made of it, and where it came from.
import { chart, chartsFailed } from "../chart.js";
import { h } from "../dom.js";
import { framed } from "../frame.js";
import { label, maze, nameOf } from "../maze.js";
import { card, facts, fold, link, muted, notice, when } from "../parts.js";
import { address } from "../router.js";
import { figuresKey, onward, ruleLink, ruleTable, ruleText, inChosenForm, symbolKey, withLinks } from "../rules.js";
import { load } from "../server.js";
import { table } from "../table.js";
import { count, grouped, titled } from "../text.js";

function whereCard({ reference, maze: layout }, { cells, perceptions, known }) {
  if (cells) {
    const draw = (cell) => {
      const decides = cells[nameOf(cell)];
      return decides === undefined
        ? {}
        : {
            fill: decides ? "#8ec5ec" : "#d9ebf9",
            href: address("population", onward({ reference, at: nameOf(cell) })),
            content: label(0, 7, decides ? "★" : "●", "sign"),
            says: decides ? "it is the greedy choice" : "it matches",
          };
    };
    const [matched, decided] = [Object.keys(cells).length, Object.values(cells).filter(Boolean).length];
    return card(
      "Where it matches",
      maze(layout, "The maze, with the cells where the rule matches", draw),
      muted(`It matches in ${count(matched, "cell")}, and is the greedy choice (★) in ${decided || "none"}.`),
    );
  }
  if (!known) return card("Where it matches", notice("empty", "No perceptions are on record for these rules."));
  const perception = (row) =>
    link("population", onward({ reference, at: row.perception.symbols }), inChosenForm(row.perception));
  return card(
    "Where it matches",
    muted(`It matches ${grouped(perceptions.total)} of the ${count(known, "known perception")}.`),
    perceptions.total > 0 &&
      table("Perceptions", perceptions, {
        pagedBy: "where",
        cells: { perception },
        styles: { perception: "text" },
        pinned: null,
      }),
  );
}

function compactionsCard(about, { learned, verdicts, subsumers, absorbed }) {
  const compactionLink = (name) => link("compact", onward({ reference: `${about.population.run}:${name}` }), name);
  const verdict = ({ label: name, kept, reason, sentence, subsumer }) =>
    h(
      "li",
      {},
      compactionLink(name),
      kept ? " kept it" : h("b", {}, " removed it"),
      reason && ` (${reason})`,
      sentence && [": ", withLinks(sentence, learned)],
      subsumer != null &&
        !sentence?.includes(`rule ${subsumer}`) && [", for ", ruleLink(learned, subsumer, `rule ${subsumer}`)],
      ".",
      subsumer != null && h("div", { class: "quote" }, ruleText(subsumers[subsumer])),
    );
  return card(
    "In compactions",
    verdicts.length
      ? h("ul", { class: "spaced" }, verdicts.map(verdict))
      : muted("Its population has not been compacted."),
    absorbed.total > 0 && [
      h("h3", {}, "What it absorbed"),
      ruleTable("Absorbed rules", absorbed, learned, {
        pagedBy: "absorbed",
        cells: { compaction: (row) => compactionLink(row.compaction) },
      }),
    ],
  );
}

function historyCard(about, { history, learned }) {
  if (!history)
    return card(
      "History",
      notice(
        "empty",
        "None was kept: these rules were imported, or stored by an earlier release, or learned by code of their own.",
      ),
    );
  const { summary, descent, checkpoints } = history;
  const stored = (row, name) => ruleLink(`${about.population.run}:${row.label}`, row.rule_no, name);
  const alive = checkpoints.rows.filter((row) => row.fate === "alive" && row.trial != null && row.quality != null);
  const cells = {
    generation: (row) => ["itself", "parent"][row.generation] ?? `${row.generation} back`,
    label: (row) =>
      row.label ? [row.label, ", ", stored(row, `rule ${row.rule_no}`)] : h("span", { class: "muted" }, "deleted"),
    second_parent_id: (row) =>
      row.second_parent_id != null &&
      (row.second_parent_no == null
        ? `rule_id ${row.second_parent_id}`
        : ruleLink(learned, row.second_parent_no, `rule ${row.second_parent_no}`)),
  };
  const columns = ["generation", "operator", "rule", "born_trial", "label", "second_parent_id"];
  return card(
    "History",
    h("p", {}, summary),
    h("h3", {}, "Descent"),
    ruleTable("Descent", descent, null, {
      columns,
      cells,
      pagedBy: "descent",
      styles: { rule: "prose", generation: "unbroken", label: "unbroken" },
      titles: {
        operator: "made by",
        born_trial: "born in trial",
        label: "found in",
        second_parent_id: "second parent",
      },
    }),
    h("h3", {}, "Over the checkpoints"),
    alive.length > 1 && chartsFailed(),
    h(
      "div",
      { class: "charts" },
      table("Checkpoints", checkpoints, { cells: { rule_no: stored }, styles: { label: "unbroken" } }),
      alive.length > 1 &&
        chart(
          "Quality",
          checkpoints,
          [{ number: 0, at: alive.map((row) => row.trial), mean: alive.map((row) => row.quality) }],
          "Trial",
        ),
    ),
  );
}

export function ruleView(state) {
  const { number, where, absorbed, descent } = state;
  return framed(
    state,
    (about) =>
      when(load("rule", { reference: about.reference, number, where, absorbed, descent }), (data) => {
        const { rule_no, reward_b, ...figures } = data.figures;
        const kind = about.kind;
        return [
          !data.present &&
            notice(
              "note",
              `${about.reference} no longer has this rule. It is shown as `,
              ruleLink(data.learned, rule_no, data.learned),
              " has it.",
            ),
          h(
            "div",
            { class: "beside wide-first" },
            h(
              "div",
              {},
              card(
                "What it says",
                h("div", { class: "large" }, ruleText(data.rule, { symbols: false, whole: true })),
                facts({
                  quality: figures.quality,
                  reward: figures.reward,
                  "second reward": reward_b,
                  ...figures,
                  reliable: data.reliable,
                }),
                fold("As symbols", ruleText(data.rule, { symbols: true, whole: true }), symbolKey(about, true)),
                figuresKey(about.how_to_read),
              ),
              !kind.is_learned
                ? card(
                    "What it is for",
                    when(
                      load("worth", { reference: about.reference, number }),
                      ({ lines }) => lines.map((line) => h("p", {}, titled(line))),
                      "Playing with and without it…",
                    ),
                  )
                : compactionsCard(about, data),
            ),
            whereCard(about, data.where),
          ),
          kind.is_learned && historyCard(about, data),
        ];
      }),
    `Rule ${number}`,
  );
}

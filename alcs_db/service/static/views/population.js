// A population's rules, beside what they do and expect at a perception.
import { h } from "../dom.js";
import { framed } from "../frame.js";
import { arrows, isWide, label, maze, nameOf } from "../maze.js";
import {
  button,
  card,
  checkbox,
  choice,
  destination,
  facts,
  fold,
  leadTo,
  link,
  muted,
  notice,
  when,
} from "../parts.js";
import { playFacts, playKey } from "../play.js";
import { changed, set } from "../router.js";
import {
  figuresKey,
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
import { count, percent, text } from "../text.js";

const FEW_ATTRIBUTES = 12;
const CELL = /^\d+,\d+$/;

const typed = (symbols) => symbols.map((symbol) => JSON.stringify(symbol)).join(" ");

function chosenSymbols(at) {
  try {
    return at?.startsWith('"') ? at.match(/"(?:[^"\\]|\\.)*"/g).map((symbol) => JSON.parse(symbol)) : null;
  } catch {
    return null; // the server says what is wrong with it
  }
}

function policyMaze(marked, { maze: layout }) {
  const values = layout.cells.map((cell) => cell.choice?.value).filter((value) => value != null);
  const [low, high] = [
    values.reduce((a, b) => Math.min(a, b), Infinity),
    values.reduce((a, b) => Math.max(a, b), -Infinity),
  ];
  const draw = (cell) => {
    const { value, chances, rule, further, text: says } = cell.choice;
    return {
      fill: `hsl(205 70% ${value == null ? 100 : 97 - (24 * (value - low)) / (high - low || 1)}%)`,
      style: (marked.includes(nameOf(cell)) && "chosen") || null,
      href: changed({ at: nameOf(cell), example: null }),
      says: cell.alias ? `${says}; look-alike ${cell.alias}` : says,
      content: arrows(chances),
      notes: [
        rule === null && label(0, 4, "?", null),
        further > 0 && label(15, -13, `+${further}`),
        cell.alias && label(-16, -13, cell.alias, "small alias"),
      ],
    };
  };
  const any = (test) => layout.cells.some((cell) => cell.choice && test(cell));
  return [
    maze(layout, "The maze, with the greedy action in each cell", draw),
    muted(
      "Choose a cell. Arrows are the greedy action",
      high > low && ", and darker cells are worth more",
      ".",
      any((cell) => cell.alias) && " Cells with the same orange number look alike.",
      any((cell) => cell.choice.further) && " +N marks a sequence with N more actions.",
      any((cell) => Object.keys(cell.choice.chances).length > 1) && " Spokes are as long as their chances.",
    ),
  ];
}

function picker(state, about, prediction) {
  const symbols = chosenSymbols(state.at) ?? prediction.perception;
  const pick = ({ name, symbols: known }, at) =>
    known.length > 1 &&
    choice(name, symbols[at], known, (symbol) => set({ at: typed(symbols.with(at, symbol)), example: null }));
  const pickers = h("div", { class: "pickers" }, about.attributes.map(pick));
  const another = () => set({ at: null, example: Number(state.example ?? 0) + 1 });
  const content = [pickers, h("p", {}, button("Show another example", another))];
  return about.maze || about.attributes.length > FEW_ATTRIBUTES ? fold("Choose by attribute", content) : content;
}

function outcomes(reference, actions) {
  const line = (chance, words) => h("li", {}, h("b", {}, percent(chance)), h("span", {}, words));
  return actions.map(({ action, name, greedy, likely, rest, unexplained, rule, quality, steps }) =>
    h(
      "details",
      { key: action, open: greedy || actions.length <= 2 },
      h("summary", {}, "After ", name === String(action) && "action ", h("b", {}, name)),
      h(
        "ul",
        { class: "outcomes" },
        likely.map(({ probability, change, next }) => line(probability, inChosenForm({ words: change, symbols: next }))),
        rest > 0 && line(rest, "all less likely outcomes together"),
        unexplained > 0 && line(unexplained, "something else"),
      ),
      h(
        "p",
        { class: "muted source" },
        steps ? `From ${count(steps, "step")} in the whole run, and ` : "By ",
        ruleLink(reference, rule, `rule ${rule}`),
        `, of quality ${text(quality)}.`,
      ),
    ),
  );
}

// The record is of the run, and cannot be cut at a checkpoint.
const timesMet = (steps) =>
  steps
    ? `In the whole run, to its last trial, training acted ${count(steps, "time")} on this perception.`
    : "Training never acted on this perception.";

const atCells = (cells) => (cells.length ? `At cell${cells.length > 1 ? "s" : ""} ${cells.join(" and ")}` : "Here");

function predictionCard(state, about) {
  const { reference } = about;
  const first = about.maze && state.example == null && nameOf(about.maze.cells.find((cell) => cell.choice));
  const at = state.at || first;
  const answer = load("prediction", { reference, at, example: state.example });
  // An answer names its own cells, so that one which is outdated does not stand under the newly chosen cell's name.
  const cellsOf = (prediction) => (prediction.cells.includes(prediction.at) ? [prediction.at] : prediction.cells);
  const marked = CELL.test(at) ? [at] : answer.data && !answer.pending ? answer.data.cells : [];
  const listMatching = (prediction) => {
    set({ at: prediction.at ?? typed(prediction.perception), example: null });
    leadTo("rules")();
  };
  const show = (prediction) => [
    picker(state, about, prediction),
    prediction.made_up
      ? muted("No perception is on record, so this one is put together from the rules' conditions.")
      : prediction.steps != null && muted(timesMet(prediction.steps)),
    h(
      "p",
      { class: "verdict", role: "status" },
      `${atCells(cellsOf(prediction))}: `,
      prediction.choice.rule === null
        ? "no matching rule can be chosen, so the action is drawn at random."
        : [
            h("b", {}, prediction.choice.text),
            ", by ",
            ruleLink(reference, prediction.choice.rule, `rule ${prediction.choice.rule}`),
            prediction.masked && ", if the mask allows it",
            ".",
          ],
    ),
    about.kind.has_effects &&
      (prediction.actions.length ? outcomes(reference, prediction.actions) : muted("No rule predicts anything here.")),
    h(
      "p",
      { class: "row" },
      button("List the rules that match here", () => listMatching(prediction), {
        off: Boolean(state.at),
      }),
      cellsOf(prediction).length === 1 &&
        link("trial", onward({ reference, start: cellsOf(prediction)[0] }), "Play from here"),
    ),
  ];
  return card("Prediction", about.maze && policyMaze(marked, about), when(answer, show));
}

function rulesCard(state, about) {
  const { reference, population } = about;
  const { reliable, at } = state;
  const empty = population.rules
    ? ["No rule fits. ", showAll("Show all rules", "reliable", "at")]
    : "This population has no rules.";
  const rowStyle = (row) => state.search?.match(/^\s*(?:rule )?(\d+)\s*$/i)?.[1] === String(row.rule_no) && "marked";
  return card(
    at
      ? [
          `Rules that match ${CELL.test(at) ? `at cell ${at}` : "the chosen perception"}`,
          h("a", { href: changed({ at: null }) }, "Show all"),
        ]
      : "Rules",
    ruleFields(
      state,
      about,
      (about.kind.has_effects || reliable) && checkbox(state, "reliable", "Reliable only"),
      symbolsSwitch(state),
    ),
    symbolKey(about),
    figuresKey(about.how_to_read),
    when(load("population", { reference, reliable, at, ...ruleQuery(state) }), ({ rules }) => [
      searchReading(rules),
      ruleTable("Rules", rules, reference, { sorts: true, empty, rowStyle, titles: { reward_b: "second reward" } }),
    ]),
  );
}

export const populationView = (state) =>
  framed(state, (about) => {
    const { learner, environment, rules, reliable, knowledge, accuracy, specificity, ep_error, lacks } =
      about.population;
    const key = playKey(about.population);
    return [
      facts({
        learner,
        environment,
        rules,
        reliable: about.kind.has_effects ? reliable : null,
        "knowledge (%)": knowledge,
        "accuracy (%)": accuracy,
        specificity,
        "EP error": ep_error,
        ...playFacts(about.population),
      }),
      key && muted(key),
      about.population.no_estimate && notice("note", about.population.no_estimate),
      lacks
        ? notice("note", lacks)
        : about.earns_less_than_chance && notice("note", "These rules clearly earn less than random actions do."),
      h(
        "div",
        { class: isWide(about.maze) ? "beside even" : "beside" },
        about.attributes.length > 0 && predictionCard(state, about),
        destination("rules", rulesCard(state, about)),
      ),
    ];
  });

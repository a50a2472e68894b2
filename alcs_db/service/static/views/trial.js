// One trial with the rules frozen, step by step.
import { h } from "../dom.js";
import { framed } from "../frame.js";
import { arrows, isWide, maze, nameOf } from "../maze.js";
import { button, card, destination, fields, input, leadTo, muted, notice, slider, when } from "../parts.js";
import { changed, set } from "../router.js";
import { ruleLink, ruleText, inChosenForm, symbolKey, symbolsSwitch } from "../rules.js";
import { load } from "../server.js";
import { pageOf, table } from "../table.js";
import { percent, text } from "../text.js";

const ROWS = 20;

const surprise = (step) =>
  step.surprise && h("span", { class: `badge ${step.surprise === "unexpected" ? "strong" : "mild"}` }, step.surprise);

function trail(state, about, steps, at) {
  const now = steps[at];
  const draw = (cell) => ({
    href: changed({ start: nameOf(cell), step: null }),
    says: "start here",
    ...(nameOf(cell) === now.cell && { fill: "#ffe9b3", style: "chosen", content: arrows({ [now.action]: 1 }) }),
  });
  const over = (centre) => {
    const line = (step, style) => {
      const [[x1, y1], [x2, y2]] = [centre(step.cell), centre(step.next_cell)];
      const wraps = Math.max(Math.abs(x2 - x1), Math.abs(y2 - y1)) > 2 * centre("0,0")[0];
      return !wraps && h("line", { x1, y1, x2, y2, class: style });
    };
    const [cx, cy] = centre(now.next_cell);
    return h(
      "g",
      { class: "trail" },
      steps.slice(0, at).map((step) => line(step, step.surprise && "surprising")),
      h("circle", { cx, cy, r: 19, class: now.surprise && "surprising" }),
    );
  };
  return [
    maze(about.maze, "The maze, with the trial so far", draw, over),
    muted("The arrow is this step's action, and the ring is where it led. Choose a cell to start there."),
  ];
}

function stepCard(about, { steps, rules }, at) {
  const step = steps[at];
  const whole = steps.filter((other) => other.decision === step.decision);
  const line = (name, ...content) => h("div", {}, h("dt", {}, name), h("dd", {}, content));
  const since = step.position > 0 && ", since the decision";
  return h(
    "dl",
    { class: "story", "aria-live": "polite" },
    line("Step", `${at + 1} of ${steps.length}`),
    line("Sees", inChosenForm(step.perception)),
    line(
      "Does",
      h("b", {}, step.name),
      whole.length > 1 && ` (${step.position + 1} of ${whole.length} in one decision)`,
    ),
    step.expected && line(["The rule expects", since], inChosenForm(step.expected)),
    line(
      ["Happens", since],
      inChosenForm(step.happened),
      step.expected &&
        h(
          "div",
          { class: "muted" },
          surprise(step),
          ` ${step.position ? "The rule" : "The prediction here"} gives that a chance of ${percent(step.probability)}.`,
        ),
    ),
    line(
      "Reward",
      `${text(step.reward)}, and ${text(steps.slice(0, at + 1).reduce((sum, past) => sum + past.reward, 0))} so far`,
    ),
    line(
      "Because of",
      step.rule_no === null
        ? "no rule: none could be chosen, so the action was drawn at random."
        : [
            ruleLink(about.reference, step.rule_no, `rule ${step.rule_no}`),
            h("div", { class: "quote" }, ruleText(rules[step.rule_no])),
          ],
    ),
  );
}

function played(state, about, data) {
  const { steps, summary } = data;
  const at = Math.min(Math.max((Math.trunc(state.step) || 1) - 1, 0), steps.length - 1);
  const show = (index) => set({ step: index + 1 });
  const next = steps.findIndex((step, index) => index > at && step.surprise);
  const columns = ["step", "rule_no", "name", "surprise", "perception", "expected", "happened", "reward"];
  const cells = {
    step: (row) => h("a", { href: changed({ step: row.step }), onclick: leadTo("step") }, row.step),
    rule_no: (row) =>
      row.position ? h("span", { class: "muted" }, "goes on") : ruleLink(about.reference, row.rule_no) || "none",
    perception: (row) => (row.cell && !state.symbols ? `cell ${row.cell}` : inChosenForm(row.perception)),
    expected: (row) => inChosenForm(row.expected),
    happened: (row) => inChosenForm(row.happened),
    surprise,
  };
  return [
    card(
      "The trial",
      h("p", {}, summary),
      h(
        "div",
        { class: "row controls" },
        button("Previous step", () => show(at - 1), { off: at === 0 }),
        button("Next step", () => show(at + 1), { off: at === steps.length - 1, primary: true }),
        steps.some((step) => step.surprise) && button("Next surprise", () => show(next), { off: next < 0 }),
        slider("Step", at, steps.length - 1, `${at + 1} of ${steps.length}`, show),
      ),
      h(
        "div",
        { class: about.maze && (isWide(about.maze) ? "beside even" : "beside") },
        about.maze && h("div", {}, trail(state, about, steps, at)),
        destination("step", stepCard(about, data, at)),
      ),
    ),
    card(
      "Every step",
      table("Steps", pageOf({ columns, rows: steps }, at - (at % ROWS), ROWS), {
        cells,
        turn: show,
        always: ["rule_no"],
        titles: { name: "action" },
        rowStyle: (row) => [row === steps[at] && "marked", row.position && "continued"].filter(Boolean).join(" "),
        styles: { perception: about.maze ? "unbroken" : "text", expected: "text", happened: "text", rule_no: "number" },
      }),
    ),
  ];
}

export const trialView = (state) =>
  framed(state, (about) => {
    if (about.unplayable) return notice("empty", `${about.unplayable}, so no trial can be played here.`);
    const { seed, start } = state;
    return [
      fields(
        input(state, "seed", "Seed", { inputmode: "numeric", size: 8, placeholder: "0", clears: { step: null } }),
        button("Another trial", () => set({ seed: (Math.trunc(seed) || 0) + 1, step: null })),
        start && button(`Start anywhere, not at ${start}`, () => set({ start: null, step: null })),
        symbolsSwitch(state),
      ),
      symbolKey(about),
      when(
        /^\d{0,9}$/.test(seed?.trim() ?? "")
          ? load("trial", { reference: about.reference, seed: seed?.trim(), start })
          : { error: "A seed is a whole number of up to 9 digits." },
        (data) => played(state, about, data),
        "Playing…",
      ),
    ];
  });

// Learning curves: those of one run, of an experiment, or of any runs laid over each other.
import { chart } from "../chart.js";
import { h } from "../dom.js";
import {
  action,
  button,
  card,
  checkbox,
  fields,
  form,
  heading,
  link,
  muted,
  notice,
  problemOf,
  referenceField,
  select,
  slider,
  when,
} from "../parts.js";
import { set } from "../router.js";
import { load, posting, request } from "../server.js";
import { grouped } from "../text.js";

const EXPLORING =
  "These trials explore: they often act at random, so their steps and reward are not those of the rules in play.";

// Run names hold no line ends.
export const runsOf = (state) => state.runs?.split("\n").filter(Boolean) ?? [];
export const toggled = (runs, name) =>
  (runs.includes(name) ? runs.filter((other) => other !== name) : [...runs, name]).join("\n");

export function curves(state, memory, runs, averaged, ...controls) {
  const show = ({ names, axis, charts }) => {
    if (!charts.length)
      return notice("empty", state.by ? "No curves were recorded along that axis." : "No learning curve was recorded.");
    const points = [...new Set(charts.flatMap((one) => one.lines.flatMap((line) => line.at)))].sort((a, b) => a - b);
    const at = points.includes(memory.at) ? memory.at : points.at(-1);
    const onPoint = (point) => point !== at && memory.keep({ at: point });
    const numbered = (line) => ({ ...line, number: names.indexOf(line.name) });
    const stride = Math.max(...charts.map((one) => one.stride));
    return [
      muted(
        charts.some((one) => one.metric === "steps") && EXPLORING,
        averaged && " Lines are means over the seeds, and bands their 95% confidence intervals.",
        stride > 1 && ` One point in ${stride} is drawn.`,
      ),
      h(
        "div",
        { class: "sticky" },
        slider(
          `Read off at ${axis.toLowerCase()}`,
          points.indexOf(at),
          points.length - 1,
          grouped(Math.round(at)),
          (index) => onPoint(points[index]),
        ),
      ),
      h(
        "div",
        { class: "charts" },
        charts.map((one) => chart(one.title, one, one.lines.map(numbered), axis, { at, onPoint })),
      ),
    ];
  };
  return [
    fields(controls, select(state, "by", "Along", [["steps", "exploring steps"], "updates"], { none: "trials" })),
    when(load("curves", { runs, by: state.by || "trials", averaged }, { post: true }), show),
  ];
}

export function curvesView(state, memory) {
  const runs = runsOf(state);
  const typed = state.typed?.trim();
  const add = async () => {
    const more = [...new Set([...runs, typed])];
    await request("curves", posting({ runs: more, averaged: true })); // which refuses what cannot be drawn
    set({ typed: null, runs: more.join("\n") });
  };
  const offers = load("runs", { search: typed, limit: 30 }).data?.runs.rows.map((row) => row.run);
  return [
    heading("Curves"),
    card(
      null,
      form(
        referenceField(state, "typed", "A run, or a group such as tag=old", offers),
        action(memory, "Add", add, { off: !typed, primary: true, type: "submit" }),
      ),
      problemOf(memory),
      h(
        "div",
        { class: "row" },
        runs.map((name) =>
          button([name, h("span", { class: "muted" }, " ✕"), h("span", { class: "unseen" }, " Remove")], () =>
            set({ runs: toggled(runs, name) }),
          ),
        ),
      ),
    ),
    runs.length
      ? card(
          "Learning curves",
          curves(state, memory, runs, Boolean(state.averaged), checkbox(state, "averaged", "Average over seeds")),
        )
      : notice("empty", "Add runs here, or ", link("runs", {}, "tick them in the list"), "."),
  ];
}

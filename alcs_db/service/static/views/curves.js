// Learning curves: those of one run, of an experiment, or of any runs laid over each other.
import { chart, chartsFailed } from "../chart.js";
import { h } from "../dom.js";
import {
  action,
  button,
  card,
  checkbox,
  failed,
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
import { here, set } from "../router.js";
import { load, posting, request } from "../server.js";
import { grouped } from "../text.js";

const EXPLORING =
  "These trials explore: they often act at random, so their steps and reward are not those of the rules in play.";

// Run names hold no line ends.
export const runsOf = (state) => state.runs?.split("\n").filter(Boolean) ?? [];
export const toggled = (runs, name) =>
  (runs.includes(name) ? runs.filter((other) => other !== name) : [...runs, name]).join("\n");

export function curves(state, runs, averaged, ...controls) {
  const show = ({ names, axis, charts }) => {
    if (!charts.length)
      return notice("empty", state.by ? "No curves were recorded along that axis." : "No learning curve was recorded.");
    const points = [...new Set(charts.flatMap((data) => data.lines.flatMap((line) => line.at)))].sort((a, b) => a - b);
    const at = points.findLast((point) => point <= Number(state.point || Infinity)) ?? points[0];
    const onPoint = (point) => point !== at && set({ point: String(point), offset: state.offset }, { slight: true });
    const numbered = (line) => ({ ...line, number: names.indexOf(line.name) });
    const stride = Math.max(...charts.map((data) => data.stride));
    return [
      muted(
        charts.some((data) => data.metric === "steps") && EXPLORING,
        averaged && " Lines are means over the seeds, and bands their 95% confidence intervals.",
        stride > 1 && ` One point in ${stride} is drawn.`,
      ),
      chartsFailed(),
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
        charts.map((data) => chart(data.title, data, data.lines.map(numbered), axis, { at, onPoint })),
      ),
    ];
  };
  return [
    fields(
      controls,
      select(state, "by", "Along", [["steps", "exploring steps"], "updates"], {
        none: "trials",
        clears: { point: null },
      }),
    ),
    when(load("curves", { runs, by: state.by || "trials", averaged }, { post: true }), show),
  ];
}

export function curvesView(state, memory) {
  const runs = runsOf(state);
  const typed = state.typed?.trim();
  const withTyped = (names) => [...new Set([...names, typed])];
  const check = () => request("curves", posting({ runs: withTyped(runs), averaged: true })); // it refuses what cannot be drawn
  const add = () => set({ typed: null, runs: withTyped(runsOf(here().state)).join("\n") });
  const offers = load("runs", { search: typed, limit: 30 });
  return [
    heading("Curves"),
    card(
      null,
      form(
        referenceField(
          state,
          "typed",
          "A run, or a group such as tag=old",
          offers.data?.runs.rows.map((row) => row.run),
        ),
        action(memory, "Add", check, { done: add, off: !typed, primary: true, type: "submit" }),
      ),
      problemOf(memory) || failed(offers),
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
          curves(state, runs, Boolean(state.averaged), checkbox(state, "averaged", "Average over seeds")),
        )
      : notice("empty", "Add runs here, or ", link("runs", {}, "tick them in the list"), "."),
  ];
}

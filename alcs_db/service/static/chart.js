// Line charts, which Plotly draws. It would read markup in names, so it is given only numbers, and the legend is ours.
import { h } from "./dom.js";
import { failed } from "./parts.js";
import { need, noAnswer } from "./server.js";
import { grouped, text } from "./text.js";

// Okabe and Ito's palette, as in the figures of `alcs plot`.
const COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444"];
const DASHES = [
  ["solid", null],
  ["dash", "6 3"],
  ["dot", "2 3"],
];
const FEW_POINTS = 30;
const plotted = new WeakMap();

const loadPlotly = () =>
  globalThis.Plotly
    ? Promise.resolve(globalThis.Plotly)
    : new Promise((resolve, reject) => {
        const script = Object.assign(document.createElement("script"), {
          src: "plotly/plotly.min.js",
          onload: () => resolve(globalThis.Plotly),
          onerror: () => reject(noAnswer()),
        });
        document.head.append(script);
      });

const plotly = () => need("plotly", "plotly", loadPlotly, { lasting: true });

// Stands once beside any number of charts.
export function chartsFailed() {
  const { error, retry } = plotly();
  return failed({ error: error && `The charts cannot be drawn. ${error}`, retry });
}

const colourOf = (number) => COLOURS[number % COLOURS.length];
const dashOf = (number) => DASHES[Math.floor(number / COLOURS.length) % DASHES.length];

function traces({ at, mean, low, high, number }) {
  const color = colourOf(number);
  const band = low && {
    x: [...at, ...at.toReversed()],
    y: [...high, ...low.toReversed()],
    fill: "toself",
    fillcolor: `${color}26`,
    mode: "none",
    hoverinfo: "skip",
  };
  const line = {
    x: at,
    y: mean,
    mode: at.length <= FEW_POINTS ? "lines+markers" : "lines",
    line: { color, width: 1.6, dash: dashOf(number)[0] },
    hoverinfo: "none",
  };
  return band ? [band, line] : [line];
}

function layout(axis, lines) {
  const ticks = {
    automargin: true,
    fixedrange: true,
    gridcolor: "#e1e5eb",
    zerolinecolor: "#c8cfd9",
    exponentformat: "SI",
    minexponent: 5,
    separatethousands: true,
  };
  const few = new Set(lines.flatMap((line) => line.at));
  const xaxis = {
    ...ticks,
    title: { text: axis, standoff: 6 },
    showgrid: false,
    tickangle: 0,
    nticks: 6,
    tickvals: few.size <= 5 ? [...few] : undefined,
  };
  const font = { family: "system-ui, sans-serif", size: 12, color: "#465060" };
  return {
    height: 210,
    margin: { l: 8, r: 20, t: 8, b: 8 },
    showlegend: false,
    hovermode: "x",
    dragmode: false,
    font,
    xaxis,
    yaxis: { ...ticks, rangemode: "tozero" },
  };
}

async function plot(Plotly, element, source, lines, axis, at, onPoint) {
  await null; // so that the element is in the page, and has its width
  if (!element.isConnected) return;
  const last = plotted.get(element);
  plotted.set(element, { source, at, onPoint });
  const shapes =
    at == null
      ? []
      : [{ type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: { color: "#8a94a3", width: 1 } }];
  if (last?.source !== source)
    await Plotly.react(
      element,
      lines.flatMap(traces),
      { ...layout(axis, lines), shapes },
      { displayModeBar: false, responsive: true },
    );
  else if (last.at !== at) await Plotly.relayout(element, { shapes });
  if (!last)
    for (const sign of ["plotly_hover", "plotly_click"])
      element.on(sign, ({ points }) => plotted.get(element).onPoint?.(points[0].x));
}

// A line's value at the point nearest to `at`, if it reaches that far.
function reading(line, at) {
  if (at < line.at[0] || at > line.at.at(-1)) return "–";
  const nearest = line.at.reduce(
    (best, position, index) => (Math.abs(position - at) < Math.abs(line.at[best] - at) ? index : best),
    0,
  );
  const band = line.low ? ` (${text(line.low[nearest])} to ${text(line.high[nearest])})` : "";
  return (
    text(line.mean[nearest]) + band + (line.at[nearest] === at ? "" : `, at ${grouped(Math.round(line.at[nearest]))}`)
  );
}

const swatch = (number) =>
  h(
    "svg",
    { width: 22, height: 8, "aria-hidden": "true" },
    h("line", {
      x2: 22,
      y1: 4,
      y2: 4,
      stroke: colourOf(number),
      "stroke-width": 3,
      "stroke-dasharray": dashOf(number)[1],
    }),
  );

// Each line has its `name`, its `number` among the colours, and `at` and `mean`; or `low` and `high` too. It is drawn
// again when its `source` is another object. With `at`, the legend reads the values off there.
export function chart(title, source, lines, axis, { at, onPoint } = {}) {
  const { data: Plotly, error } = plotly();
  return h(
    "figure",
    { key: title },
    h("figcaption", {}, title),
    !error &&
      h("div", {
        class: "chart",
        role: "img",
        "aria-label": `${title}, by ${axis.toLowerCase()}`,
        draw: (element) => Plotly && plot(Plotly, element, source, lines, axis, at, onPoint),
      }),
    at != null &&
      h(
        "ul",
        { class: "legend" },
        lines.map((line) => h("li", {}, swatch(line.number), h("span", {}, line.name), h("b", {}, reading(line, at)))),
      ),
  );
}

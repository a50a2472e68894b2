// A maze with the greedy policy on it. Each open cell is a link.
import { svg } from "./dom.js";
import { changed } from "./url.js";

const SIZE = 52;

function arrow(action, chance) {
  const [tail, tip] = chance === 1 ? [11, -11] : [0, -6 - 22 * chance];
  return svg("path", { d: `M0 ${tail}V${tip}m-4 5l4-5l4 5`, transform: `rotate(${45 * action})`, class: "arrow" });
}

export function maze({ grid, cells }, chosen) {
  const values = cells.map((cell) => cell.choice?.value).filter((value) => value != null);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const square = (attributes) => svg("rect", { x: 1 - SIZE / 2, y: 1 - SIZE / 2, width: SIZE - 2, height: SIZE - 2, rx: 3, ...attributes });
  const draw = ({ row, column, choice, alias }) => {
    const at = `${row},${column}`;
    const lightness = choice?.value == null ? 100 : 97 - (24 * (choice.value - low)) / (high - low || 1);
    const drawn = svg("g", { transform: `translate(${(column + 0.5) * SIZE} ${(row + 0.5) * SIZE})` },
      square({ fill: choice ? `hsl(205 70% ${lightness}%)` : "#7fd3b4", class: at === chosen && "chosen" }),
      choice ? Object.entries(choice.chances).map(([action, chance]) => arrow(action, chance)) : svg("text", { y: 4 }, "exit"),
      choice?.rule === null && svg("text", { y: 4 }, "?"),
      choice?.further > 0 && svg("text", { x: 15, y: -13, class: "small" }, `+${choice.further}`),
      alias && svg("text", { x: -16, y: -13, class: "small alias" }, String(alias)));
    return choice ? svg("a", { href: changed({ at }), "aria-label": `Cell ${at}` }, svg("title", {}, `Cell ${at}: ${choice.text}`), drawn) : drawn;
  };
  const [width, height] = [grid[0].length * SIZE, grid.length * SIZE];
  return svg("svg", { class: "maze", viewBox: `0 0 ${width} ${height}`, width }, svg("rect", { width, height, rx: 6, fill: "#4a525c" }), cells.map(draw));
}

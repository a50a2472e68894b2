// A maze, with whatever a view draws on its cells. Where cells are links, the arrow keys go from one to the next.
import { h } from "./dom.js";

const SIZE = 52;
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const LEAST_DRAWN = 0.05; // of an action's chance
const SMALLEST_CELL = 24; // in pixels. A larger maze scrolls.
const revealed = new WeakSet();

export const isWide = (layout) => layout?.grid[0].length * SMALLEST_CELL > 330;
export const nameOf = ({ row, column }) => `${row},${column}`;
export const label = (x, y, content, style = "small") => h("text", { x, y, class: style }, content);

// A sure action is an arrow through the cell. A mixture has a spoke for each, as long as its chance.
export function arrows(chances) {
  return Object.entries(chances).map(([action, chance]) => {
    const tip = -8 - 16 * chance;
    const d = chance > 0.995 ? "M0 11V-11m-4 5l4-5l4 5" : `M0 -4V${tip}${chance >= 0.25 ? "m-3 4l3-4l3 4" : ""}`;
    return (
      chance >= LEAST_DRAWN &&
      h("path", { d, transform: `rotate(${45 * action})`, class: chance > 0.995 ? "arrow" : "arrow spoke" })
    );
  });
}

function moveFocus(event, grid) {
  if (!Object.hasOwn(MOVES, event.key) || !event.target.dataset.cell) return;
  event.preventDefault();
  let [row, column] = event.target.dataset.cell.split(",").map(Number);
  const [down, across] = MOVES[event.key];
  while (grid[(row += down)]?.[(column += across)]) {
    const next = event.currentTarget.querySelector(`[data-cell="${row},${column}"]`);
    if (next) return next.focus();
  }
}

// In a maze that scrolls, a cell comes into view when it is first chosen.
function reveal(marker) {
  const box = marker.closest(".scroll");
  if (!box || revealed.has(marker)) return;
  revealed.add(marker);
  const [cell, frame] = [marker.parentNode, box].map((element) => element.getBoundingClientRect());
  if (cell.left < frame.left || cell.right > frame.right) box.scrollLeft += cell.left - frame.left - frame.width / 2;
}

// `draw` gives a cell's `fill`, `style`, `content`, `href` and the words that `says` it, as far as it has them.
// Its `notes` are short marks for what those words spell out, so they lie over the link and are not read aloud.
export function maze({ grid, names, cells }, title, draw, over) {
  const square = (props) =>
    h("rect", { x: 1 - SIZE / 2, y: 1 - SIZE / 2, width: SIZE - 2, height: SIZE - 2, rx: 3, ...props });
  const placed = (row, column, ...content) =>
    h("g", { transform: `translate(${(column + 0.5) * SIZE} ${(row + 0.5) * SIZE})` }, content);
  const drawn = cells.map((cell) => ({ cell, ...(cell.choice ? draw(cell) : {}) }));
  const links = drawn.filter((drawing) => drawing.href);
  const entry = links.find((drawing) => drawing.style === "chosen") ?? links[0];
  const open = drawn.map((drawing) => {
    const { cell, fill = "#fff", style, content, notes, href, says } = drawing;
    const { row, column } = cell;
    if (!cell.choice)
      return placed(row, column, square({ class: "exit" }), label(0, 4, names[grid[row][column]], null));
    const shape = placed(
      row,
      column,
      square({ fill, class: style }),
      content,
      style === "chosen" && h("g", { draw: reveal }),
    );
    const name = `Cell ${nameOf(cell)}${says ? `: ${says}` : ""}`;
    const link = { href, "data-cell": nameOf(cell), tabindex: drawing === entry ? 0 : -1, "aria-label": name };
    const marks = notes && h("g", { class: "notes", "aria-hidden": "true" }, placed(row, column, notes));
    return [href ? h("a", link, shape) : shape, marks];
  });
  const otherWalls = grid.flatMap((line, row) =>
    [...line].map(
      (kind, column) =>
        /^wall [2-9]/.test(names[kind]) &&
        placed(row, column, square({ class: "wall" }), label(0, 4, names[kind], "small light")),
    ),
  );
  const [width, height] = [grid[0].length * SIZE, grid.length * SIZE];
  const large = isWide({ grid });
  return h(
    "div",
    {
      class: large && "scroll",
      tabindex: large && 0,
      role: large && "group",
      "aria-label": large && `${title}, which scrolls`,
    },
    h(
      "svg",
      {
        class: large ? "maze" : "maze fitted",
        viewBox: `0 0 ${width} ${height}`,
        width: large ? grid[0].length * SMALLEST_CELL : width,
        role: entry ? "group" : "img",
        "aria-label": title,
        onkeydown: (event) => moveFocus(event, grid),
      },
      h("rect", { width, height, rx: 6, fill: "#4a525c" }),
      otherWalls,
      open,
      over?.((name) =>
        name
          .split(",")
          .map((at) => (Number(at) + 0.5) * SIZE)
          .reverse(),
      ),
    ),
  );
}

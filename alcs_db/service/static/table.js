// Tables. Nothing in one is cut off: text wraps, a wide one scrolls by touch or by key, and a long one has pages.
import { h } from "./dom.js";
import { button, notice } from "./parts.js";
import { changed, here, set } from "./router.js";
import { grouped, text, titled } from "./text.js";

// The new page is read from its top, and the focus goes along to the same button there.
function toTopOf(whole, label) {
  const buttons = [...whole.querySelector(".pager").querySelectorAll("button")];
  buttons.find((candidate) => candidate.textContent === label).focus({ preventScroll: true });
  whole.scrollIntoView();
}

// It turns from the page that was `asked` for, which may not have come yet.
function pager({ total, offset, limit }, wantedOffset, turn, atBottom) {
  const step = (label, to, off) =>
    button(
      label,
      (event) => {
        const whole = event.target.closest(".table");
        turn(to);
        if (atBottom) toTopOf(whole, label);
      },
      { off },
    );
  return h(
    "div",
    { class: "pager" },
    h(
      "span",
      { role: !atBottom && "status" },
      `${grouped(offset + 1)}–${grouped(Math.min(offset + limit, total))} of ${grouped(total)}`,
    ),
    total > limit && [
      step("Previous", Math.max(wantedOffset - limit, 0), wantedOffset === 0),
      step("Next", wantedOffset + limit, wantedOffset + limit >= total),
    ],
  );
}

// One page of rows that are all here.
export function pageOf({ columns, rows }, offset = 0, limit = 50) {
  const first = Number(offset) || 0;
  return { columns, rows: rows.slice(first, first + limit), total: rows.length, offset: first, limit };
}

// `cells` draws chosen columns its own way, and `titles` names them. An empty column is left out, unless in `always`.
// `sorts` makes links of the headers, but for those `unsorted`. `pagedBy` is the part of the state that has the offset.
// The `pinned` column says what each row is about, and stays in sight while the others scroll. Default: the first.
export function table(name, data, options = {}) {
  const {
    cells = {},
    titles = {},
    styles = {},
    hide = [],
    empty = "Nothing to show.",
    rowStyle = () => null,
  } = options;
  const { sorts = false, unsorted = [], pagedBy = "offset", columns: all = data.columns, always = [] } = options;
  const { sort, descending, offset } = here().state;
  const turn = options.turn ?? ((to) => set({ offset, [pagedBy]: to || null }));
  if (!data.rows.length) return notice("empty", data.total ? button("Back to the first page", () => turn(0)) : empty);
  const filled = (column) =>
    column === sort || always.includes(column) || data.rows.some((row) => text(row[column]) !== "");
  const columns = all.filter((column) => !hide.includes(column) && filled(column));
  const styleOf = (column) =>
    styles[column] ?? (data.rows.some((row) => typeof row[column] === "number") ? "number" : null);
  const { pinned = columns[0] } = options;
  const styleByColumn = new Map(columns.map((column) => [column, styleOf(column)]));
  const classOf = (column) => [styleByColumn.get(column), column === pinned && "pinned"].filter(Boolean).join(" ");
  const head = (column) => {
    const [title, sorted] = [titles[column] ?? titled(column), sort === column];
    const order = {
      sort: column,
      descending: sorted ? !descending : styleByColumn.get(column) === "number" && !/^rule/.test(column),
    };
    const sortable = sorts && !unsorted.includes(column);
    return h(
      "th",
      {
        key: column,
        scope: "col",
        class: classOf(column),
        "aria-sort": sortable && sorted && (descending ? "descending" : "ascending"),
      },
      sortable ? h("a", { href: changed(order) }, title) : title,
    );
  };
  const cell = (row, column) =>
    h(
      "td",
      { key: column, class: classOf(column) },
      Object.hasOwn(cells, column) ? cells[column](row) : text(row[column]),
    );
  const wantedOffset = options.turn ? data.offset : Number(here().state[pagedBy]) || 0;
  const paged = "total" in data;
  return h(
    "div",
    { class: "table" },
    paged && (sorts || data.total > data.limit) && pager(data, wantedOffset, turn),
    h(
      "div",
      { class: "scroll", tabindex: 0, role: "group", "aria-label": name },
      h(
        "table",
        {},
        h("thead", {}, h("tr", {}, columns.map(head))),
        h(
          "tbody",
          {},
          data.rows.map((row) =>
            h(
              "tr",
              { class: rowStyle(row) },
              columns.map((column) => cell(row, column)),
            ),
          ),
        ),
      ),
    ),
    paged && data.total > data.limit && data.limit > 20 && pager(data, wantedOffset, turn, true),
  );
}

// What of a state a paged route takes.
export const paging = ({ search, sort, descending, offset }) => ({ search, sort, descending, offset });

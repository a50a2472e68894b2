// Tables. One that the server pages also sorts by its headers and has a pager.
import { h, notice, text, titled } from "./dom.js";
import { changed, here } from "./url.js";

const RULE_TEXT = /^(condition|subsumer_condition|effect|mark|perception|next|genotype|actions)$/;

function header(name, numeric) {
  const { sort, descending } = here().state;
  const down = sort === name ? !descending : numeric;
  return h("a", { href: changed({ sort: name, descending: down }) }, titled(name), sort === name && (descending ? " ↓" : " ↑"));
}

function pager({ total, offset, limit }) {
  const step = (label, to, enabled) => h(enabled ? "a" : "span", { class: "button", href: enabled && changed({ offset: to || null }) }, label);
  const range = [offset + 1, Math.min(offset + limit, total), total].map((number) => number.toLocaleString("en"));
  return h("div", { class: "pager" }, h("span", {}, `${range[0]}–${range[1]} of ${range[2]}`),
    total > limit && [step("Previous", Math.max(offset - limit, 0), offset > 0), step("Next", offset + limit, offset + limit < total)]);
}

// `cells` draws chosen columns its own way; `verbatim` keeps the columns' names and the numbers' digits.
export function table(data, { cells = {}, hide = [], empty = "Nothing to show.", verbatim = false, marked = () => false } = {}) {
  if (!data.rows.length) return notice("empty", data.total ? h("a", { href: changed({}) }, "Back to the first page") : empty);
  const paged = "total" in data;
  const columns = data.columns.filter((name) => !hide.includes(name) && (verbatim || data.rows.some((row) => text(row[name]) !== "")));
  const numeric = (name) => data.rows.some((row) => typeof row[name] === "number");
  const styles = new Map(columns.map((name) => [name, numeric(name) ? "number" : RULE_TEXT.test(name) ? "code" : null]));
  const cell = (row, name) => {
    const shown = verbatim && typeof row[name] === "number" ? String(row[name]) : text(row[name]);
    return h("td", { class: styles.get(name), title: shown.length > 40 && shown }, Object.hasOwn(cells, name) ? cells[name](row) : shown);
  };
  const head = (name) => h("th", { class: numeric(name) && "number" }, paged ? header(name, numeric(name)) : verbatim ? name : titled(name));
  return [
    h("div", { class: paged ? "scroll" : "scroll short" }, h("table", {},
      h("thead", {}, h("tr", {}, columns.map(head))),
      h("tbody", {}, data.rows.map((row) => h("tr", { class: marked(row) && "marked" }, columns.map((name) => cell(row, name))))))),
    paged && pager(data),
  ];
}

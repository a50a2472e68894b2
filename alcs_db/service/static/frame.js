// What stands around every view of a population: its name, and the ways to look at it.
import { h } from "./dom.js";
import { heading, link, page } from "./parts.js";
import { address, here } from "./router.js";
import { onward } from "./rules.js";
import { load } from "./server.js";

function tabs({ population: { run, source, method }, reference, kind }) {
  const { view, state } = here();
  const tab = (to, label, more = {}) =>
    h(
      "a",
      {
        href: address(to, onward({ reference, ...more })),
        "aria-current": to === view && Boolean(state.preview) === Boolean(more.preview) && "page",
      },
      label,
    );
  return h(
    "nav",
    { class: "tabs", "aria-label": "This population" },
    tab("population", "Rules"),
    tab("trial", "Trial"),
    tab("policy", kind.is_learned ? "Policy" : "Download"),
    method && tab("compact", "What was removed"),
    kind.is_learned && tab("compact", "Compact…", { preview: true }),
    link("compare", onward(source ? { a: `${run}:${source}`, b: reference } : { a: reference }), "Compare"),
  );
}

// `show` is given what is known about the population.
export function framed(state, show, title) {
  return page(load("about", { reference: state.reference }), (data) => {
    const { run, label } = data.population;
    const about = { ...data, reference: `${run}:${label}` };
    const crumbs = [
      link("runs", {}, "Runs"),
      link("run", { name: run }, run),
      title && link("population", onward({ reference: about.reference }), label),
    ];
    return [heading(title ?? about.reference, crumbs.filter(Boolean)), tabs(about), show(about)];
  });
}

import { card, form, h, heading, input, link, notice, select } from "./dom.js";
import { table } from "./table.js";
import { get } from "./url.js";

// A field that offers the populations whose names hold what has been typed.
function chooser(state, side) {
  const offers = h("datalist", { id: `offers-${side}` });
  const offer = async (event) => {
    const { runs } = await get("runs", { search: event.target.value.split(":")[0], limit: 10 });
    offers.replaceChildren(...runs.rows.flatMap((row) => row.populations.map((label) => h("option", { value: `${row.run}:${label}` }))));
  };
  return [h("label", { class: "grow" }, h("b", {}, side.toUpperCase()), input(state, side, "RUN or RUN:LABEL", { list: offers.id, oninput: offer })), offers];
}

async function comparison(state) {
  if (!state.a || !state.b) return notice("empty", "Name two populations. Start typing to be offered some, or ", link("runs", {}, "find them among the runs"), ".");
  const data = await get("compare", state);
  const measured = data.overview.rows.some((row) => row.part === "policy");
  const none = (agreement) => (measured ? agreement : "This needs one environment that both populations have.");
  return [
    h("div", { class: "beside" },
      card("Overview", table(data.overview)),
      h("div", { class: "stack" },
        card("Where their policies differ", table(data.policy, { empty: none("They take the same first action everywhere.") })),
        card("Transitions that only one knows", table(data.transitions, { hide: ["action"], empty: none("They know the same transitions.") })))),
    card("Rules", form(input(state, "search", "Search conditions and effects"), select(state, "relation", "Any relation", data.relations)),
      table(data.rules, { empty: "No rule fits. Change the search or the relation." })),
  ];
}

export async function compareView(state) {
  return [
    heading("Compare"),
    card(null, form(chooser(state, "a"), chooser(state, "b"), h("button", { class: "primary" }, "Compare"))),
    await comparison(state).catch((error) => notice("error", error.message)),
  ];
}

import { card, checkbox, facts, form, h, heading, input, link, notice, select } from "./dom.js";
import { maze } from "./maze.js";
import { table } from "./table.js";
import { changed, get } from "./url.js";

function predictionCard(state, { prediction, maze: hasMaze }, problem) {
  const ask = !hasMaze && form(input(state, "at", "A perception, such as 0110 or 3 12"), h("button", {}, "Predict"));
  const hint = `${hasMaze ? "Click a cell" : "Type a perception"} to see the rules that match there and what they predict.`;
  return card(hasMaze && prediction ? `Prediction at cell ${state.at}` : "Prediction", ask, problem && notice("error", problem),
    prediction
      ? [h("p", {}, prediction.summary), table(prediction.outcomes, { hide: ["action", "greedy"], marked: (row) => row.greedy, empty: "No rule predicts anything here." })]
      : notice("empty", hint));
}

export async function populationView(state) {
  let problem = null;
  const data = await get("population", state).catch((error) => {
    if (!state.at) throw error;
    problem = error.message;
    return get("population", { ...state, at: null });
  });
  const { run, label, source, learner, environment, rules, reliable, knowledge, specificity, ep_error, steps, frozen_steps, reward, frozen_reward } = data.population;
  const reference = `${run}:${label}`;
  const [paired, policy] = [learner === "paired", learner === "policy"];
  const actions = (data.action_names ?? []).map((name, number) => [String(number), name]);
  return [
    heading(reference, [link("runs", {}, "Runs"), link("run", { name: run }, run)],
      source && !policy && link("compact", { reference }, "What was removed", "button"),
      link("compare", { a: source ? `${run}:${source}` : reference, b: source && reference }, "Compare", "button"),
      !policy && link("compact", { reference, preview: true }, "Compact…", "button primary")),
    facts({ learner, environment, rules, reliable: paired ? null : reliable, "knowledge (%)": knowledge, specificity, "EP error": ep_error,
      steps, "frozen steps": frozen_steps, reward, "frozen reward": frozen_reward }),
    steps != null && h("p", { class: "muted" }, data.legend),
    h("div", { class: "beside maze-beside" },
      data.maze && card("Policy", maze(data.maze, state.at),
        h("p", { class: "muted legend" }, "Darker cells have higher values. Cells with one orange number look alike. +N marks a sequence with N more actions.")),
      predictionCard(state, data, problem)),
    card(data.prediction ? [`Rules that match at ${state.at} `, h("a", { href: changed({ at: null }) }, "Show all")] : "Rules",
      form(input(state, "search", "Search conditions and effects"),
        !paired && !policy && [actions.length > 0 && select(state, "actions", "Any action", actions), checkbox(state, "reliable", "Reliable only")]),
      table(data.rules, { empty: rules ? "No rule fits. Change the search or the filters." : "This population has no rules." })),
  ];
}

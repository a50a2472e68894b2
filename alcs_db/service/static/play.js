// Figures of play. Each is a mean over some trials, and stands with its standard error.
import { grouped, text, withError } from "./text.js";

const MEANS = ["steps", "reward", "frozen_steps", "frozen_reward", "random_steps", "random_reward"];

export const ERROR_KEY = "± gives a mean's standard error. A gap of less than about three of those may be chance.";

// Figures that an earlier release stored have neither errors nor trials.
export const mean = (row, name) => withError(row[name], row[`${name}_error`]);
const trials = (count) => count && grouped(count);

// For a table whose rows have the columns of the populations view.
export const playCells = Object.fromEntries([
  ...MEANS.map((name) => [name, (row) => mean(row, name)]),
  ...["frozen_trials", "exploit_trials"].map((name) => [name, (row) => trials(row[name])]),
]);

export function playFacts(row) {
  const { frozen_trials, random_trials } = row;
  const differ = random_trials && random_trials !== frozen_trials;
  return {
    "frozen reward": mean(row, "frozen_reward"),
    "random reward": mean(row, "random_reward"),
    "frozen steps": mean(row, "frozen_steps"),
    "random steps": mean(row, "random_steps"),
    [differ ? "frozen trials" : "trials played"]: trials(frozen_trials),
    "random trials": differ ? trials(random_trials) : null,
    "estimated reward": row.estimated_reward,
    "its 90% interval": row.estimated_low == null ? null : `${text(row.estimated_low)} to ${text(row.estimated_high)}`,
    "the log's own reward": row.logged_reward,
    "departures from the log (%)": row.departures,
  };
}

export const playKey = (row) =>
  text(row.frozen_steps) !== "" && [
    "Frozen figures are the means of a trial with the rules exactly as stored, and random ones with random actions. ",
    row.frozen_trials ? ERROR_KEY : "They were stored without their trials and standard errors.",
  ];

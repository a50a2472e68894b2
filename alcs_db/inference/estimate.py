"""What a policy may be expected to earn, judged by the episodes of a log that took no part in choosing it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from alcs_db.environments.experience import capacity
from alcs_db.environments.log import LONGEST_TRIAL
from alcs_db.inference.by_counts import Horizon, by_counts
from alcs_db.inference.by_weights import by_weights
from alcs_db.inference.interval import Bounds, Evidence, NoEstimate
from alcs_db.inference.log_order import (
    actions_depend_on_the_past,
    cuts_by_length,
    earnings_depend_on_the_past,
    hides_state,
    trial_lengths,
    without_time_limit,
)
from alcs_db.inference.record import ENDED, Floats, Record, View
from alcs_db.inference.relevance import actions_depend_on, is_without_chance
from alcs_db.metrics.names import DEPARTURES, ESTIMATED, LOGGED_REWARD, Metrics
from alcs_db.rules.decision_list import DecisionList, is_bin
from alcs_db.rules.rule_tables import conforming
from alcs_db.rules.transitions import TRANSITIONS

FEWEST_EPISODES = 5  # An estimate takes at least this many held-out episodes.

# A log is a heap of separate steps if more than this share of its episodes are cut, and they are shorter on average.
_SEPARATE_STEPS_CUT = 0.9
_SEPARATE_STEPS_LENGTH = 2
_BEYOND_THE_LONGEST = 4  # Without a time limit, a policy is followed for so many times the longest episode's steps.


@dataclass(frozen=True)
class Estimate:
    figures: Metrics = field(default_factory=dict)
    why_none: str | None = None  # a whole sentence, where the figures lack the estimated reward


def _horizon(record: Record) -> Horizon:
    """The horizon that cuts a policy's episodes off as the log's were, so that their rewards can be compared.

    It is a time limit if the log's were all cut at one length. The chances are Kaplan and Meier's.
    """
    lengths = trial_lengths(record)
    cuts = cuts_by_length(record)
    if cuts.sum() > _SEPARATE_STEPS_CUT * len(lengths) and lengths.mean() < _SEPARATE_STEPS_LENGTH:
        raise NoEstimate("the log's rows are separate steps, which form no episodes")
    longer_trials = len(lengths) - np.cumsum(np.bincount(lengths))[1:]
    uncut = 1 - cuts / np.where(cuts > 0, cuts + longer_trials, 1)
    if uncut[-1] == 0:
        return Horizon(uncut)
    longest = int(lengths.max())
    further_steps = min(_BEYOND_THE_LONGEST * longest, LONGEST_TRIAL) - longest
    return Horizon(np.append(uncut, np.ones(max(0, further_steps))))


def _logged_totals(record: Record) -> Bounds:
    """The least and the most that any episode had earned at any point, its start included."""
    running_total = np.append(0, np.cumsum(record.step_rewards))
    earned = running_total[1:] - np.repeat(running_total[record.first_steps], trial_lengths(record))
    return Bounds(min(0.0, float(earned.min())), max(0.0, float(earned.max())))


def _possible_totals(record: Record) -> Bounds:
    """The least and the most that an episode could earn, if each of its steps paid as some logged step did."""
    least, most = record.reward.copy(), record.reward.copy()
    np.minimum.at(least, record.steps, record.step_rewards)
    np.maximum.at(most, record.steps, record.step_rewards)
    outcomes = record.outcomes()
    ending = outcomes.transition[outcomes.following == ENDED]
    going_on = outcomes.transition[outcomes.following != ENDED]
    steps = _horizon(record).steps
    return Bounds(
        float(steps * least[going_on].min(initial=0) + least[ending].min(initial=0)),
        float(steps * most[going_on].max(initial=0) + most[ending].max(initial=0)),
    )


def _shares_of(policy: DecisionList, record: Record) -> Floats:
    """[perception, action]: the policy's chance of each action. Actions that the log lacks are left out."""
    actions = range(record.action.max() + 1)
    by_rule = np.array([[rule.act.chances.get(action, 0) for action in actions] for rule in policy.rules], float)
    return np.asarray(by_rule[record.deciding_rules(policy)])


def _evidence(whole: Record, held_out: Record, policy: DecisionList, shares: Floats, departs: bool) -> Evidence:
    """The evidence by whichever method holds for this log. The policy `departs` if it ever acts unlike the log."""
    if any(len(rule.act.actions) > 1 and not rule.act.shares for rule in policy.rules):
        raise NoEstimate("the policy takes sequences of actions, and a log has single ones")
    binned = [attribute for attribute, symbol in enumerate(whole.perceptions[0]) if is_bin(symbol)]
    if departs and binned and actions_depend_on(whole, binned):
        raise NoEstimate("the log's player saw values that are now in bins, and may have acted on what a bin hides")
    horizon = _horizon(whole)
    logged_shares = whole.action_counts / np.maximum(whole.visits, 1)[:, None]
    can_weigh = not (departs and actions_depend_on_the_past(whole))
    if hides_state(whole, bool(binned)) or earnings_depend_on_the_past(whole):
        if not can_weigh:
            raise NoEstimate("both the log's actions and their outcomes depend on more than a perception shows")
        return by_weights(held_out, shares, logged_shares)

    starts = held_out.here[held_out.steps[held_out.first_steps]]
    # Where nothing is left to chance, no luck can have gone into the choice, and every step may serve.
    has_chance = not is_without_chance(whole)
    counted = by_counts(held_out if has_chance else whole, shares, starts, horizon, has_chance)
    if can_weigh:  # Whole episodes can show what matters from further back than one step.
        with suppress(NoEstimate):
            weighed = by_weights(held_out, shares, logged_shares)
            if weighed.contradicts(counted):
                return weighed
    return counted


def estimate(
    policy: DecisionList,
    learned: pa.Table,
    held_out: pa.Table | None,
    ignored: Collection[int],
    was_chosen_on_all: bool,
) -> Estimate:
    """The estimated reward of an episode with its interval, the log's own mean, and how often the two act differently.

    Args:
        policy: The list to judge.
        learned: The TRANSITIONS that it was chosen over, if they are from the same log.
        held_out: The other TRANSITIONS of the log.
        ignored: The attributes that were found not to matter when it was chosen.
        was_chosen_on_all: Whether the held-out steps went into its choice after all.
    """
    learned, held_out = (conforming(table or TRANSITIONS.empty_table(), TRANSITIONS) for table in (learned, held_out))
    steps = pa.concat_tables([learned, held_out])
    if not len(steps) or steps["positions"].null_count:
        return Estimate(why_none="There is no estimate, because the order of the log's steps is not on record.")
    if len(held_out) and len(steps) >= capacity(len(steps["perception"][0])):  # Two full records cannot be joined.
        steps = held_out
    tested_attributes = {attribute for rule in policy.rules for attribute in rule.tests}
    whole = without_time_limit(Record.of(steps)).seen_through(View(frozenset(ignored) - tested_attributes))
    is_held_out = np.arange(len(steps)) >= len(steps) - len(held_out)
    judged = whole.only(is_held_out) if len(held_out) else whole
    held_out_episodes = len(judged.first_steps) if len(held_out) else 0

    shares = _shares_of(policy, whole)
    departures = float(np.average(1 - shares[judged.here, judged.action], weights=judged.count))
    logged_reward = float(whole.count @ whole.reward / len(whole.first_steps))
    figures: Metrics = {LOGGED_REWARD: logged_reward, DEPARTURES: 100 * departures}
    try:
        if held_out_episodes < FEWEST_EPISODES:
            raise NoEstimate(
                f"it takes {FEWEST_EPISODES} held-out episodes, and the log has {held_out_episodes or 'none'}"
            )
        if was_chosen_on_all:
            raise NoEstimate("the held-out episodes went into choosing the policy")
        evidence = _evidence(whole, judged, policy, shares, departs=departures > 0)
        interval = evidence.interval(_logged_totals(whole), _possible_totals(whole))
    except NoEstimate as reason:
        return Estimate(figures, f"There is no estimate, because {reason}.")
    return Estimate(figures | dict(zip(ESTIMATED, (evidence.reward, *interval), strict=True)))


def support_of(policy: DecisionList, record: Record) -> list[int]:
    """For each rule, the recorded steps at which it decides and the log took one of the rule's actions."""
    deciding = record.deciding_rules(policy)[record.here]
    agrees = _shares_of(policy, record)[record.here, record.action] > 0
    return list(map(round, np.bincount(deciding, record.count * agrees, len(policy.rules)).tolist()))

"""Choosing a population's policy: what to plan over, and whether play or the record alone decides."""

from collections import Counter
from dataclasses import replace
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError
from alcs_db.policies import teachers
from alcs_db.policies.by_play import ByPlay
from alcs_db.policies.by_record import lists_without_play, what_the_record_lacks
from alcs_db.policies.candidates import PLAN, RULES, Candidate, Lists
from alcs_db.policies.learning import Openings, from_record, from_rules
from alcs_db.policies.playing import Player
from alcs_db.policies.record import Record, View
from alcs_db.policies.relevance import irrelevant_attributes, shows_chance
from alcs_db.policies.search import Search
from alcs_db.policies.source_rules import SourceRules
from alcs_db.policies.wording import ordered_attributes
from alcs_db.rules.decision_list import POLICY, DecisionList
from alcs_db.rules.parameters import Count
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_GAMMA = (0.99, 0.999)  # the rules' own is used if it lies between
_PLAY_STEPS = 300_000
_PLAY_CELLS = 8_000_000  # steps times attributes, since wide observations are slow


class Options(Checked):
    max_rules: Annotated[Count, Field(ge=1)] | None = None
    gamma: Annotated[float, Field(ge=0, le=0.9999)] | None = None
    play: Count | None = None
    seed: Count | None = None


def _view_of(record: Record, rules: SourceRules, can_play: bool) -> tuple[View, Openings]:
    """Which attributes to leave out, and the actions that are open at the perceptions that remain."""
    whole = View(), Openings(rules.actions, rules.open_at)
    if can_play and record.has_single_steps and not shows_chance(record):
        return whole  # Questions that never recur may still have exact answers, which a list can find and play confirm.
    view, opened = View(irrelevant_attributes(record, with_action=not can_play)), dict[Perception, tuple[int, ...]]()
    for perception in record.perceptions if view.ignored else ():
        if opened.setdefault(view(perception), actions := rules.open_at(perception)) != actions:
            return whole  # What was taken out of the rules depends on an attribute that would be left out.
    return (view, Openings(rules.actions, opened.__getitem__)) if view.ignored else whole


class Chooser:
    def __init__(
        self, source: Population, steps: pa.Table, place: Environment | None, options: Options, is_edited: bool = False
    ) -> None:
        """`steps` are the run's TRANSITIONS, without those held out. `is_edited` is as `SourceRules` takes it."""
        self.source, self.options, seed = source, options, options.seed or 0
        self.gamma = gamma = float(np.clip(source.settings.gamma, *_GAMMA)) if options.gamma is None else options.gamma
        on_record = int(steps["action"].to_numpy().max(initial=0)) + 1
        self._actions = place.actions if place else max(source.action_span, on_record)
        rules, playable = SourceRules(source, self._actions, is_edited), bool(place and place.playable)

        rewarded = steps.filter(steps["reward"].is_valid())
        whole = Record.of(rewarded) if len(rewarded) else None
        view, openings = _view_of(whole, rules, playable) if whole else (View(), Openings(rules.actions, rules.open_at))
        self._record = record = whole and whole.seen_through(view)
        self._ignored = sorted(view.ignored)

        budget = min(_PLAY_STEPS, _PLAY_CELLS // max(1, source.attributes)) if options.play is None else options.play
        player = Player(place, gamma, seed, budget, view) if place and playable and budget else None
        self._by_play: ByPlay | None = None
        if record and not playable and (lists := lists_without_play(record, source, openings, place, gamma, seed)):
            self._lists = lists
            return
        if record:
            # Rules cannot speak for a perception with attributes left out, or for an action that a mask may forbid.
            model = from_record(None if source.masked or view.ignored else source, record, openings, gamma)
        else:
            model = from_rules(source, _starts(steps, player, playable), openings, gamma)
        ordered = ordered_attributes(model, place, bool(source.environment and source.environment.bins))
        met = dict(zip(whole.perceptions, whole.visits.tolist(), strict=True)) if whole else {}
        met = met if view.ignored else dict.fromkeys(model.perceptions, 1.0) | met
        if record and not playable:  # Its values mislead and nothing can check them, so the rules' choices stand.
            visits = dict(zip(record.perceptions, record.visits.tolist(), strict=True))
            imitation = teachers.imitation(model, teachers.own_choices(rules, met, view), visits)
            self._lists = Lists(RULES, Search(imitation, ordered, seed), place)
            return
        self._lists = Lists(PLAN, Search(model, ordered, seed), place)
        if player:
            self._by_play = ByPlay(self._lists, rules, record, met, player, ordered)

    def best(self) -> Candidate:
        most_rules = self.options.max_rules
        chosen = self._by_play.best(most_rules) if self._by_play else self._lists.best(most_rules)
        lacks = [chosen.lacks if self._by_play else what_the_record_lacks(chosen, self._record, self.source)]
        if chosen.found and (breaches := chosen.found.score.breaches.bit_count()):
            lacks.append(
                f"At {breaches:,} known perceptions it takes an action that the rules or the log do not have there. "
                "More rules are needed to avoid that."
            )
        return replace(chosen, lacks=" ".join(filter(None, lacks)) or None)

    def shorter_than(self, best: Candidate, effort: float = 1) -> list[Candidate]:
        """Lists of rising length, found with this share of the usual `effort`."""
        if self._by_play and self._by_play.misled:
            shorter = self._by_play.shorter_than(best, effort)
        else:
            by_length = {len(found): found for found in reversed(self._lists.shorter_than(len(best), effort))}
            shorter = [by_length[length] for length in sorted(by_length)]
        lacks = f"It is cut down from a list of {len(best)} rules, and may do worse than what it came from, or chance."
        return [replace(found, lacks=lacks) for found in shorter]

    @property
    def _chosen_by(self) -> str:
        if self._by_play and self._by_play.misled:
            return "play"
        return "model" if self._lists.teacher == PLAN else "imitation"

    def _with_figures(self, chosen: Candidate) -> DecisionList:
        """Each rule's share of the decisions; and by a model that holds, the value that is lost without it."""
        losses: list[float | None] = [None] * len(chosen)
        if self._by_play and self._by_play.misled:
            usage = self._by_play.usage(chosen)
        else:
            assert chosen.found
            usage = list(self._lists.search.scorer.usage(chosen.found.drafts))
            if self._chosen_by == "model":
                losses = list(self._lists.search.scorer.losses_without(chosen.found.drafts))
        figures = zip(chosen.rules.rules, usage, losses, strict=True)
        return DecisionList([replace(rule, usage=share, loss=loss) for rule, share, loss in figures])

    def population(self, chosen: Candidate, source: str, **otherwise: float) -> Population:
        """With the record of how it was chosen from the population with that label, and what was done `otherwise`."""
        tables = self._with_figures(chosen).tables()
        record = {"source": source, **self.options.model_dump(), **otherwise, "discount": self.gamma}
        record |= {"model": "steps" if self._record else "rules", "teacher": chosen.teacher}
        record |= {"chosen_by": self._chosen_by, "play_trials": self._by_play.player.trials if self._by_play else 0}
        record |= {"ignored": self._ignored, "lacks": chosen.lacks}
        return replace(self.source, **tables, learner=POLICY, parameters={POLICY: record}, action_count=self._actions)


def _starts(steps: pa.Table, player: Player | None, playable: bool) -> Counter[Perception]:
    if starts := player.starts() if player else Counter(map(tuple, steps["perception"].to_pylist())):
        return starts
    remedy = "Leave out --play 0." if playable else "Give them their environment with `alcs set-env`."
    raise InputError(f"no steps are on record, so only play can show where the rules begin a trial. {remedy}")

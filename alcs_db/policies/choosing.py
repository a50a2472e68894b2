"""Choosing a population's policy: by its learned model where play bears that out, and else by play."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError
from alcs_db.learners.evidence import hiding_state
from alcs_db.policies import teachers
from alcs_db.policies.learning import from_record, from_rules
from alcs_db.policies.playing import Player, Trial, lag, race
from alcs_db.policies.scoring import Scored
from alcs_db.policies.search import Search
from alcs_db.policies.wording import decision_list, ordered_attributes, tidied
from alcs_db.rules.decision_list import POLICY, DecisionList
from alcs_db.rules.parameters import Count
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_GAMMA = (0.99, 0.999)  # the rules' own is used if it lies between
_PLAY_STEPS = 300_000
_PLAY_CELLS = 8_000_000  # steps times attributes, since wide observations are slow
_CHECKING_TRIALS = 300
_CLEARLY = 3  # standard errors
_AS_WELL = 0.5
PLAN = "the plan"


class Options(Checked):
    max_rules: Annotated[Count, Field(ge=1)] | None = None
    gamma: Annotated[float, Field(ge=0, le=0.9999)] | None = None
    play: Count | None = None
    seed: Count | None = None


@dataclass(frozen=True)
class Candidate:
    teacher: str
    rules: DecisionList
    found: Scored
    search: Search

    def __len__(self) -> int:
        return len(self.rules.rules)

    def __call__(self, perception: Perception) -> list[Any]:
        return [rule.act for rule in self.rules.matching(perception)]


class Chooser:
    def __init__(self, source: Population, record: pa.Table, place: Environment | None, options: Options) -> None:
        """`record` is the run's TRANSITIONS, without those held out."""
        self.source, self.place, self.options, self.seed = source, place, options, options.seed or 0
        gamma = float(np.clip(source.settings.gamma, *_GAMMA)) if options.gamma is None else options.gamma
        steps = min(_PLAY_STEPS, _PLAY_CELLS // max(1, source.attributes)) if options.play is None else options.play
        self.player = Player(place, gamma, self.seed, steps) if place and place.playable and steps else None
        whole = record.filter(record["reward"].is_valid())
        actions = (
            place.actions if place else max(source.action_span, int(record["action"].to_numpy().max(initial=0)) + 1)
        )
        self.recorded = bool(len(whole))
        if self.recorded:
            self.model = from_record(source, whole, actions, gamma)
        else:
            self.model = from_rules(source, self._starts(record), actions, gamma)
        self._ordered = ordered_attributes(self.model, place, bool(source.environment and source.environment.bins))
        self.search = Search(self.model, self._ordered, self.seed)

    def _starts(self, record: pa.Table) -> Counter[Perception]:
        if starts := self.player.starts() if self.player else Counter(map(tuple, record["perception"].to_pylist())):
            return starts
        remedy = (
            "Leave out --play 0."
            if self.place and self.place.playable
            else "Give them their environment with `alcs set-env`."
        )
        raise InputError(f"no steps are on record, so only play can show where the rules begin a trial. {remedy}")

    def _listed(self, teacher: str, search: Search, found: Scored) -> Candidate:
        found = tidied(search.scorer, found)
        return Candidate(teacher, decision_list(search.scorer, found, self.place), found, search)

    def _belies_the_model(self, player: Player, trials: Sequence[Trial]) -> bool:
        """Whether play met other outcomes than the model has, or ones that depend on the way there."""
        model, played = self.model, player.histories(trials)
        seen: list[Perception | None] = [*model.perceptions, None]
        rows, pooled = model.outcomes, Counter[tuple[Any, Perception, int, Perception | None]]()
        for (_, perception, action, arrival), count in played.items():
            pooled["play", perception, action, arrival] += count
        tried = {key[1:3] for key in played}
        for pair, following, count in zip(
            rows.pair.tolist(), rows.following.tolist(), rows.count.tolist(), strict=True
        ):
            if (here := (model.perceptions[pair // model.shape[1]], pair % model.shape[1])) in tried:
                pooled["training", *here, seen[following]] += round(count) if count >= 1 else round(100 * count)
        return any(hiding_state(pooled)) or any(hiding_state(played))

    @cached_property
    def _own(self) -> teachers.Teacher:
        return teachers.own_choices("the rules", self.source, self.model.perceptions, len(self.model.acts))

    @cached_property
    def misled(self) -> bool:
        """Whether play shows that the model's values cannot choose among lists."""
        if not (player := self.player):
            return False
        if not self.recorded:
            return True
        first, plan = player.fresh(), self._listed(PLAN, self.search, self.search.covered)
        ours, theirs = (player.follow(way, first, 0.03, _CHECKING_TRIALS) for way in (plan, self._own))
        return lag(player.scores(ours), player.scores(theirs)) > _CLEARLY or self._belies_the_model(
            player, ours + theirs
        )

    @cached_property
    def _searches(self) -> list[tuple[str, Search]]:
        """For the teachers that play best, best first."""
        player, model = self.player, self.model
        assert player
        found = [teachers.planned(PLAN, model), self._own]
        for rules in teachers.settled(self.source, player, 0.08):
            found.append(teachers.own_choices("the rules", rules, model.perceptions, len(model.acts)))
        found = _best_first(player, found, 0.08)[0]
        found, lags = _best_first(
            player, [*found[:2], *teachers.improved(model, self.source, found, player, 0.45)], 0.12
        )
        searches = []
        for teacher in (one for one, behind in zip(found[:2], lags, strict=False) if behind < _CLEARLY):
            decisions = player.decisions(player.follow(teacher, player.fresh(), 0.015))
            search = Search(teachers.imitation(model, teacher, decisions), self._ordered, self.seed, effort=0.25)
            searches.append((teacher.name, search))
        return searches

    def _raced(self, candidates: Sequence[Candidate], share: float) -> Candidate:
        """The shortest that plays as well as the best."""
        assert self.player
        distinct = sorted({repr(one.rules): one for one in reversed(candidates)}.values(), key=len)
        lags = race(self.player, distinct, share)
        return next(one for one, behind in zip(distinct, lags, strict=True) if behind <= max(_AS_WELL, min(lags)))

    def best(self) -> Candidate:
        most = self.options.max_rules
        if not self.misled:
            return self._listed(PLAN, self.search, self.search.best(most))
        candidates = [self._listed(PLAN, self.search, self.search.best(most, quickly=True))]
        shortest: list[Candidate] = []  # which can do better than their teacher, by leaving out its noise
        for teacher, search in self._searches:
            candidates.append(longest := self._listed(teacher, search, search.best(most)))
            shorter = search.sweep(len(longest))[:-1]
            candidates += [self._listed(teacher, search, one) for one in shorter[-3:]]
            shortest += [self._listed(teacher, search, one) for one in shorter[:-3][1:5]]
        return self._raced([*candidates, *([self._raced(shortest, 0.05)] if shortest else [])], 0.16)

    def shorter_than(self, best: Candidate, effort: float = 1) -> list[Candidate]:
        """Lists of rising length, found with this share of the usual `effort`."""
        by_length: dict[int, list[Candidate]] = {}
        for teacher, search in [(PLAN, self.search), *(self._searches if self.misled else ())]:
            for candidate in (self._listed(teacher, search, one) for one in search.sweep(len(best), effort)):
                by_length.setdefault(len(candidate), []).append(candidate)
        shorter = [own for length, own in sorted(by_length.items()) if length < len(best)]
        return [self._raced(own, 0.5 * effort / len(shorter)) if self.misled else own[0] for own in shorter]

    def _with_figures(self, chosen: Candidate) -> DecisionList:
        """Each rule's share of the decisions; and by a model that holds, the value that is lost without it."""
        rules = chosen.rules.rules
        if self.misled and self.player:
            decisions = self.player.decisions(self.player.follow(chosen, self.player.fresh(), 0.02, _CHECKING_TRIALS))
            usage = Counter[int]()
            for perception, count in decisions.items():
                usage[chosen.rules.matching(perception)[0].rule_no] += count
            return DecisionList([replace(rule, usage=usage[rule.rule_no] / (usage.total() or 1)) for rule in rules])
        figures = self.search.scorer.figures(chosen.found.drafts)
        return DecisionList(
            [replace(rule, usage=usage, loss=loss) for rule, (usage, loss) in zip(rules, figures, strict=True)]
        )

    def population(self, chosen: Candidate, source: str, **otherwise: float) -> Population:
        """With the record of how it was chosen from the population with that label, and what was done `otherwise`."""
        tables, player = self._with_figures(chosen).tables(), self.player
        record = {"source": source, **self.options.model_dump(), **otherwise, "discount": self.model.gamma}
        record |= {"model": "steps" if self.recorded else "rules", "teacher": chosen.teacher}
        record |= {"chosen_by": "play" if self.misled else "model", "play_trials": player.trials if player else 0}
        parameters = {POLICY: record}
        return replace(self.source, **tables, learner=POLICY, parameters=parameters, action_count=len(self.model.acts))


def _best_first(player: Player, ways: Sequence[Any], share: float) -> tuple[list[Any], list[float]]:
    distinct = [way for at, way in enumerate(ways) if all(way.acts != other.acts for other in ways[:at])]
    lags = race(player, distinct, share)
    order = np.argsort(lags, kind="stable")
    return [distinct[at] for at in order], [lags[at] for at in order]

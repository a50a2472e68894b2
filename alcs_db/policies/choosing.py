"""Choosing a population's policy, by play where trials can be played, and else by the record alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError
from alcs_db.inference.estimate import support_of
from alcs_db.policies.basis import basis_of, steps_to_plan_over
from alcs_db.policies.by_play import ByPlay
from alcs_db.policies.by_record import ByRecord
from alcs_db.policies.candidates import PLAN, Candidate, Lists
from alcs_db.policies.caveats import caveats
from alcs_db.policies.horizon import Discount
from alcs_db.policies.learning import from_record, from_rules
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.playing import Arena
from alcs_db.policies.referee import Referee
from alcs_db.policies.search import Search
from alcs_db.policies.source_rules import SourceRules
from alcs_db.policies.wording import ordered_attributes
from alcs_db.rules.decision_list import POLICY, DecisionList
from alcs_db.rules.parameters import Count
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_GAMMA_BOUNDS = (0.99, 0.999)  # By default, the rules' own discount is brought within these.
_PLAY_STEPS = 300_000  # the default budget of play
_PLAY_CELLS = 8_000_000  # That budget's steps times the attributes stay below this, since wide observations are slow.


class PolicyOptions(Checked):
    max_rules: Annotated[Count, Field(ge=1)] | None = None
    gamma: Annotated[float, Field(ge=0, le=0.9999)] | None = None
    play: Count | None = None
    seed: Count | None = None


def _discount(source: Population, options: PolicyOptions) -> Discount:
    if options.gamma is not None:
        return Discount(options.gamma, is_fixed=True)
    return Discount(float(np.clip(source.settings.gamma, *_GAMMA_BOUNDS)), is_fixed=False)


def _arena(source: Population, environment: Environment | None, options: PolicyOptions) -> Arena | None:
    """The arena for the trials that go into the choice, or None if there can be no such trials."""
    budget = options.play
    if budget is None:
        budget = min(_PLAY_STEPS, _PLAY_CELLS // max(1, source.attributes))
    if environment and environment.playable and budget:
        return Arena(environment, options.seed or 0, budget)
    return None


def _action_count(source: Population, steps: pa.Table, environment: Environment | None) -> int:
    if environment:
        return environment.actions
    return max(source.action_span, int(steps["action"].to_numpy().max(initial=0)) + 1)


class Chooser:
    """Finds the best list for a population and the shorter ones, and turns any of them into a policy."""

    def __init__(
        self,
        source: Population,
        steps: pa.Table,
        environment: Environment | None,
        options: PolicyOptions,
        is_edited: bool = False,
    ) -> None:
        """`steps` are the run's TRANSITIONS, without those held out. `is_edited` is as `SourceRules` takes it."""
        if is_edited and not len(source):
            raise InputError("it has no rules, so no action is left for a policy to take.")
        self._source = source
        self._environment = environment
        self._options = options
        self._can_play = bool(environment and environment.playable)
        self._discount = _discount(source, options)
        self._arena = _arena(source, environment, options)
        self._rules = SourceRules(source, _action_count(source, steps, environment), is_edited)
        self._planned_over = steps_to_plan_over(steps, environment.dynamics.held_out if environment else None)
        self._basis = basis_of(self._planned_over.steps, self._rules, self._arena, self._can_play)
        self._lists, self._by_play = self._lists_and_play(steps)

    def _lists_and_play(self, steps: pa.Table) -> tuple[Lists, ByPlay | None]:
        """The lists to choose among at first, and what holds them to play if there is any."""
        basis, seed = self._basis, self._options.seed or 0
        if basis.record and not self._can_play:
            return ByRecord(basis, self._rules, self._environment, self._discount, seed).lists(), None
        model = self._model(steps)
        spec = self._source.environment
        ordered = ordered_attributes(model, self._environment, has_bins=bool(spec and spec.bins))
        plan = Lists(PLAN, Search(model, ordered, seed), self._environment)
        if not self._arena:
            return plan, None
        referee = Referee(self._arena, model.gamma, basis.view)
        return plan, ByPlay(plan, self._rules, basis.record, basis.visits(model), referee, ordered)

    def _model(self, steps: pa.Table) -> LearnedModel:
        basis, source = self._basis, self._source
        if not basis.record:
            return from_rules(source, self._starts(steps), basis.open_actions, self._discount.gamma)
        # Rules cannot speak for a perception with attributes left out, or for an action that a mask may forbid.
        standing_in = None if source.masked or basis.view.ignored else source
        limit = self._environment.max_steps if self._environment and not basis.record.has_single_steps else None
        return self._discount.best_model(partial(from_record, standing_in, basis.record, basis.open_actions), limit)

    def _starts(self, steps: pa.Table) -> Counter[Perception]:
        """Where trials begin. Without play, the perception of each step without a reward is taken for a start."""
        starts = self._arena.starts() if self._arena else Counter(map(tuple, steps["perception"].to_pylist()))
        if not starts:
            remedy = "Leave out --play 0." if self._can_play else "Give them their environment with `alcs set-env`."
            raise InputError(f"no steps are on record, so only play can show where the rules begin a trial. {remedy}")
        return starts

    def best(self) -> Candidate:
        """The best list within the options, with sentences on all that it lacks."""
        if self._by_play:
            chosen = self._by_play.best(self._options.max_rules)
            sentences = [chosen.lacks]
        else:
            chosen = self._lists.best(self._options.max_rules)
            sentences = [*caveats(chosen, self._basis.record, self._source)]
        sentences.append(self._planned_over.notice)
        if chosen.breaches:
            sentences.append(
                f"At {chosen.breaches:,} known perceptions it takes an action that the rules or the log do not have "
                "there. More rules are needed to avoid that."
            )
        return replace(chosen, lacks=" ".join(filter(None, sentences)) or None)

    def shorter_than(self, best: Candidate, effort: float = 1) -> list[Candidate]:
        """Lists of rising length, found with this share of the usual `effort`."""
        if self._by_play and self._by_play.model_misleads:
            shorter = self._by_play.shorter_than(best, effort)
        else:
            by_length: dict[int, Candidate] = {}  # Pruning can bring several lists to one length.
            for candidate in self._lists.shorter_than(len(best), effort):
                by_length.setdefault(len(candidate), candidate)
            shorter = sorted(by_length.values(), key=len)
        lacks = f"It is cut down from a list of {len(best)} rules, and may do worse than what it came from, or chance."
        return [replace(candidate, lacks=lacks) for candidate in shorter]

    @property
    def _chosen_by(self) -> str:
        if self._by_play and self._by_play.model_misleads:
            return "play"
        return "model" if self._lists.teacher == PLAN else "imitation"

    def _with_figures(self, chosen: Candidate) -> DecisionList:
        """The list with each rule's usage, its support in a log, and by a model that holds, the loss without it."""
        losses: list[float | None] = [None] * len(chosen)
        if self._by_play and self._by_play.model_misleads:
            usages = self._by_play.usage(chosen)
        else:
            assert chosen.scored
            scorer = self._lists.search.scorer
            usages = list(scorer.usage(chosen.scored.drafts))
            if self._chosen_by == "model":
                losses = list(scorer.losses_without(chosen.scored.drafts))
        supports: Sequence[int | None] = [None] * len(chosen)
        spec = self._source.environment
        if self._basis.whole_record and spec and spec.log:
            supports = support_of(chosen.rules, self._basis.whole_record)
        figures = zip(chosen.rules.rules, usages, losses, supports, strict=True)
        return DecisionList(
            [replace(rule, usage=usage, loss=loss, support=support) for rule, usage, loss, support in figures]
        )

    def population(self, chosen: Candidate, source_label: str, **other_options: float) -> Population:
        """The list as a policy, with the record of how it was chosen. `other_options` are recorded over its own."""
        tables = self._with_figures(chosen).tables()  # This can play trials, so it comes before they are counted.
        record = {
            "source": source_label,
            **self._options.model_dump(),
            **other_options,
            "discount": self._lists.search.model.gamma or self._discount.gamma,  # A task of one step has none.
            "model": self._basis.origin,
            "teacher": chosen.teacher,
            "chosen_by": self._chosen_by,
            "play_trials": self._arena.trials_played if self._arena else 0,
            "ignored": sorted(self._basis.view.ignored),
            "lacks": chosen.lacks,
        }
        if self._planned_over.uses_held_out:
            record["used_held_out"] = True
        action_count = self._rules.action_count
        return replace(self._source, **tables, learner=POLICY, parameters={POLICY: record}, action_count=action_count)

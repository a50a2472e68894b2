"""The Python side of the engine: its memory for one learner, and the calls into it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.translation import translated
from alcs_db.errors import DivergedError, InputError, SimulatorError, naming
from alcs_db.learners import transfer
from alcs_db.learners.buffer import Buffer, allocate, read_buffer, write_buffer
from alcs_db.learners.encoding import Encoding
from alcs_db.learners.engine import step, stepwise
from alcs_db.learners.engine.memory import (
    BEGIN,
    BIASES,
    ENCODINGS,
    END,
    FULL,
    KEPT_MATCH_SETS,
    NONE,
    RUN_TIME_MECHANISMS,
    SETTINGS,
    Memory,
)
from alcs_db.learners.evidence import Evidence, Findings
from alcs_db.learners.guide import Guide, GuideState
from alcs_db.learners.quizzing import write_quiz
from alcs_db.rules.bits import Layout
from alcs_db.rules.limits import MAX_COUNT, MAX_REWARD, MAX_SYMBOLS
from alcs_db.rules.parameters import AUTO, Count, Parameters, Reward
from alcs_db.rules.population import Population

_DIVERGED = 1000  # times the largest reward
_FEW_MATCH_SETS = 8  # where trials have one step: perceptions seldom recur, and keeping lists costs more than it saves


class _Checkpoint(Checked):
    """It may come from someone's archive, and compiled code indexes with it."""

    model_config = ConfigDict(extra="ignore")

    random: Annotated[int, Field(ge=0, lt=2**64)]
    aliased: list[list[str]] | None = None  # this and the last three are absent where the environment changes
    symbols: list[list[str]] | None = None  # in the order of their bits, where that is the order in which they came
    visits: Annotated[int, Field(ge=0, le=2**24)] = 0  # absent before revision alcs0002
    updates: Count | None = None  # absent in release 0.1.0, where each step was one
    births: Count = 0  # absent before revision alcs0008
    rho: Reward | None = None
    evidence: Findings | None = None
    guide: GuideState | None = None
    buffer: Buffer | None = None


@dataclass(frozen=True)
class MatchingRule:
    """A rule of a match set, as it stood when that was formed."""

    actions: tuple[int, ...]
    fitness: float
    quality: float
    reward: float
    numerosity: int
    experience: int
    t_alp: int
    expects_change: bool
    marked: bool
    rule_id: int
    _found: tuple[int, Observation, int] = field(repr=False, compare=False)  # after which lesson, where, and its slot


class UsedRule(NamedTuple):
    """The rule behind an action."""

    rule_no: int | None  # in the agent's `population()` of that moment; None if learning has deleted it since
    rule_id: int  # which it keeps through the whole run
    actions: tuple[int, ...]  # none in a paired-effector rule
    position: int  # of that action among them, from 0


_FIGURES = [one.name for one in fields(MatchingRule) if one.name not in ("actions", "fitness", "_found")]


def _write_settings(memory: Memory, parameters: Mapping[str, Any], environment: Environment) -> None:
    values = {
        **parameters,
        "encoding": ENCODINGS[parameters["encoding"]],
        "majority": parameters["resolution"] == "majority",
        "bias": BIASES[parameters["bias"]],
        "random_rules": parameters["random_choice"] == "rules",
        "u_max": parameters["u_max"] or len(environment.alphabets),
        "theta_outcomes": parameters["theta_outcomes"] or MAX_COUNT,
        "max_action_set": parameters["max_action_set"] or MAX_COUNT,
        "generalise_parent": parameters["u_max_variant"] == "pyalcs",
        "gamma": 1 if memory.uses["average_reward"] else parameters["gamma"],
        "actions": environment.actions,
        "max_steps": environment.max_steps,
        "masked": environment.masks is not None,
        "kept_match_sets": _FEW_MATCH_SETS if environment.max_steps == 1 else KEPT_MATCH_SETS,
        "exploring": True,
        **dict.fromkeys(("alternating", "other_epsilon", "starts_in_order"), 0),
    }
    for name in SETTINGS.names or ():
        memory.settings[name] = values[name]
    memory.state["rho"] = parameters["rho"]


class Driver:
    def __init__(
        self,
        environment: Environment,
        parameters: Mapping[str, Any],
        mechanisms: Collection[str],
        genome: tuple[int, int],
        seed: int,
        population: Population | None,
    ) -> None:
        self.environment, self.parameters = environment, parameters
        self._lessons, self._stepwise_ready = 0, False

        fixed = {name: value for name, value in parameters.items() if value != AUTO}
        settings: dict[str, Any] = Parameters.recorded(fixed).model_dump()
        settings |= {name: name in mechanisms for name in RUN_TIME_MECHANISMS}
        longest = settings["max_sequence"] if "max_sequence" in parameters else 1
        if population:
            population = translated(population, environment)
        distributions, self._encoding = "pep" in mechanisms, Encoding(environment, population)
        if population:
            longest = max(longest, int(population.lengths("actions").max()))
            distributions |= "distributions" in population.needs()
        if (environment.actions + 1) ** longest >= 2**63:
            raise InputError(f"Sequences of {longest} are too long for {environment.actions} actions.")

        memory = self.memory = Memory(mechanisms, self.layout, environment.actions, longest, distributions, genome)
        _write_settings(memory, settings, environment)
        memory.state["random"] = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
        memory.state["action"], memory.state["chosen_rule"], memory.state["most_outcomes"] = NONE, NONE, 1
        if environment.model:
            transfer.write_model(memory, environment.model, self.layout)
        elif environment.quiz:
            write_quiz(memory, environment.quiz)
        if "replay" in mechanisms:
            allocate(memory, settings["buffer_size"])
        if population:
            transfer.write_rules(memory, population, self.layout)
        self._given_numbers = population.column("rule_no") if population else np.zeros(0, np.int32)
        self._given_ids = memory.rules["rule_id"][: len(self._given_numbers)].copy()
        self._adopt(Findings(hidden_state=population is not None and "action sequences" in population.needs()))
        self.guide = Guide(environment, GuideState()) if settings["guide_exploring"] else None
        memory.grow()
        if population is not None:
            step.take_in_rules(memory, len(population))
            last_times = (population.column(name).max(initial=0) for name in ("t_alp", "t_ga", "t_bseq"))
            memory.state["time"] = max(population.time or 0, *last_times)
            self._remember(sorted({tuple(state) for state in population.rules["pai_state"].drop_null().to_pylist()}))

    @property
    def layout(self) -> Layout:
        return self._encoding.layout

    def _adopt(self, findings: Findings | None) -> None:
        auto = AUTO in self.parameters.values()
        tabular_lists = bool(self.memory.uses["epe"]) and self.layout.attributes == 1
        self.evidence = Evidence(self.environment, self.parameters, tabular_lists, findings) if auto else None

    def _remember(self, perceptions: list[Any]) -> None:
        self.memory.state["aliased_count"] = len(perceptions)
        self.memory.grow(aliased_perceptions=len(perceptions))
        self.memory.aliased_perceptions[: len(perceptions)] = self.layout.encode(perceptions)

    def check_reward(self, reward: float) -> None:
        if not abs(reward) <= MAX_REWARD:
            raise SimulatorError(
                f"{self.environment.spec.id} gave the reward {reward}; it must be finite, and within {MAX_REWARD:g}."
            )

    def check_rho(self) -> None:
        """A mean of rewards cannot dwarf them all, but version 2 feeds its own errors back."""
        memory = self.memory
        if memory.uses["average_reward"] and memory.settings["rho_version"] == 2:
            rewards = np.abs(memory.rules["immediate_reward"]).max(initial=abs(self.parameters["rho"]))
            if abs(rho := memory.state["rho"]) > _DIVERGED * max(rewards, 1):
                raise DivergedError(
                    f"rho has diverged, to {rho:.3g}. Try a lower zeta, or rho_version=1, which cannot."
                )

    def _perceive(self, observation: Observation) -> None:
        """As p1, with the actions that can be taken there."""
        self._encoding.write(memory := self.memory, observation, "p1")
        if masks := self.environment.masks:
            memory.is_allowed[:] = mask = masks.at(observation)
            memory.state["allowed_count"] = len(allowed := mask.nonzero()[0])
            memory.allowed[: len(allowed)] = allowed

    def settle(self) -> None:
        """At the start of a trial, give the parameters that are `auto` their values."""
        if self.evidence:
            self.evidence.begin()
            for name, value in self.evidence.settled().items():
                self.memory.settings[name] = value

    def step(self, observation: Observation, reward: float, phase: int, guided: bool) -> int:
        """Learn and choose in one call."""
        memory = self.memory
        self.check_reward(reward)
        self._perceive(observation)
        if guided and self.guide and phase < END:
            best = self.guide.best(observation)
            memory.offered[: len(best)], memory.state["offered_count"] = best, len(best)
        if phase == BEGIN:
            self.settle()
        self._lessons += 1
        while (action := step.step(memory, reward, phase)) == FULL:
            memory.grow()
        return int(action)

    def stepwise(self, observation: Observation | None = None) -> Memory:
        """The memory, ready for the step in its parts, with the observation as p1."""
        if not self._stepwise_ready:
            if self.memory.uses["paired"]:
                raise InputError("The paired learner learns from whole trials, so it takes no single steps or choices.")
            self._stepwise_ready, self.memory.settings["kept_match_sets"] = True, KEPT_MATCH_SETS
        if observation is not None:
            self._perceive(observation)
        return self.memory

    def draw(self) -> float:
        return stepwise.draw(self.stepwise())

    def arrive(self, observation: Observation, reward: float, phase: int) -> None:
        """What a step of the trial does even if nothing is learned from it."""
        self.check_reward(reward)
        state = self.stepwise(observation).state
        if phase == BEGIN:
            self.settle()
            state["chosen_rule"], state["actions_run"] = NONE, state["length"]
        else:
            state["time"] += 1
            state["actions_run"] += 1

    def learn(
        self, given: tuple[Observation, int] | None, reward: float, after: Observation, phase: int, lived: bool = True
    ) -> None:
        """From a given perception and action, or else from the decision under way. One not `lived` is a replay."""
        self.check_reward(reward)
        memory, action = self.stepwise(after), NONE
        if given:
            self._encoding.write(memory, given[0], "given_p0")
            action = given[1]
        self._lessons += 1
        while stepwise.learn(memory, action, reward, phase, not lived) == FULL:
            memory.grow()

    def _actions_of(self, rule: Any) -> tuple[int, ...]:
        base = self.environment.actions + 1
        return tuple(int(rule["actions"]) // base**position % base - 1 for position in range(rule["length"]))

    def numbered(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The slots of the population, and their rule_no. Given rules keep theirs until one is added or deleted."""
        slots = transfer.living(self.memory)
        unchanged = np.array_equal(self.memory.rules["rule_id"][slots], self._given_ids)
        return slots, self._given_numbers if unchanged else np.arange(len(slots))

    def last_rule(self) -> UsedRule | None:
        state = self.memory.state
        if state["chosen_rule"] == NONE:
            return None
        rule, (slots, numbers) = self.memory.rules[state["chosen_rule"]], self.numbered()
        number = next(iter(numbers[slots == state["chosen_rule"]].tolist()), None)
        position = max(0, min(int(state["actions_run"]), int(state["length"]) - 1))
        return UsedRule(number, int(rule["rule_id"]), self._actions_of(rule), position)

    def rule_in(self, slot: int, observation: Observation) -> MatchingRule:
        memory = self.memory
        rule, actions = memory.rules[slot], self._actions_of(memory.rules[slot])
        figures = {name: rule[name].item() for name in _FIGURES}
        found = self._lessons, observation, slot
        return MatchingRule(actions, float(stepwise.fitness_of(memory, slot)), **figures, _found=found)

    def match_set(self, observation: Observation) -> list[MatchingRule]:
        memory = self.stepwise(observation)
        row = stepwise.match(memory)
        return [self.rule_in(slot, observation) for slot in memory.match_sets[row, : memory.match_sizes[row]].tolist()]

    def choose(self, observation: Observation) -> MatchingRule | int:
        """A rule, or a bare action."""
        choice = int(stepwise.choose(self.stepwise(observation)))
        return self.rule_in(choice, observation) if choice >= 0 else -1 - choice

    def is_current(self, rule: MatchingRule, observation: Observation) -> bool:
        """Learning can delete a rule, and give its slot to another."""
        return rule._found[:2] == (self._lessons, observation)

    def in_sequence(self, observation: Observation) -> bool:
        state = self.memory.state
        return bool(state["actions_run"] < state["length"] and stepwise.in_sequence(self.stepwise(observation)))

    def act(self, observation: Observation, choice: MatchingRule | int = 0) -> int:
        """The next action. Within a sequence, there is nothing to choose."""
        number = choice._found[2] if isinstance(choice, MatchingRule) else -1 - choice
        return int(stepwise.act(self.stepwise(observation), number))

    def _rho(self) -> dict[str, float]:
        return {"rho": float(self.memory.state["rho"])} if self.memory.uses["average_reward"] else {}

    def progress(self) -> dict[str, float]:
        """For the curves and for checkpoints."""
        return {"updates": int(self.memory.state["updates"]), **self._rho()}

    def learned_parameters(self) -> dict[str, Any]:
        """Those whose values learning has settled."""
        return self._rho() | (self.evidence.settled() if self.evidence else {})

    def checkpoint(self) -> dict[str, Any]:
        memory = self.memory
        saved: dict[str, Any] = {
            "visits": int(memory.state["visit_count"]),
            "births": int(memory.state["births"]),
            **self.progress(),
            "random": str(memory.state["random"]),
            "aliased": sorted(
                self.layout.decode(memory.aliased_perceptions[: memory.state["aliased_count"]]).to_pylist()
            ),
        }
        saved |= {"symbols": [list(own) for own in self._encoding.symbols]} if self._encoding.grows else {}
        saved |= {"buffer": read_buffer(memory, self.layout).model_dump(mode="json")} if len(memory.buffer) else {}
        saved |= {"guide": self.guide.state().model_dump(mode="json")} if self.guide else {}
        return saved | ({"evidence": self.evidence.findings().model_dump(mode="json")} if self.evidence else {})

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        with naming("The checkpoint"):
            saved = _Checkpoint.checked(checkpoint)
            if saved.symbols and (
                len(saved.symbols) != self.layout.attributes or sum(map(len, saved.symbols)) > MAX_SYMBOLS
            ):
                raise InputError("its symbols do not fit the environment.")
            aliased = [self.environment.positions_of(perception) for perception in saved.aliased or ()]
            buffer = saved.buffer if len(self.memory.buffer) else None
            buffered = [
                self.environment.positions_of(perception) for perception in (buffer and buffer.perceptions) or ()
            ]
            if saved.evidence:
                self._adopt(saved.evidence)
            if saved.guide and self.guide:
                self.guide = Guide(self.environment, saved.guide)
        if saved.symbols:
            self._encoding.lay_out(self.memory, saved.symbols)
        for observation in (*aliased, *buffered):  # so that each of its symbols has a bit
            self._encoding.write(self.memory, observation, "p1")
        state = self.memory.state
        state["random"], state["visit_count"] = saved.random, saved.visits
        state["births"] = max(state["births"], saved.births)
        state["updates"] = state["time"] if saved.updates is None else saved.updates
        if saved.rho is not None and self.memory.uses["average_reward"]:
            state["rho"] = saved.rho
        if buffer:
            with naming("The checkpoint"):
                perceptions = list(map(self.environment.symbols_of, buffered))
                write_buffer(self.memory, self.layout, buffer.model_copy(update={"perceptions": perceptions}))
        if saved.aliased is not None:
            self._remember(list(map(self.environment.symbols_of, aliased)))

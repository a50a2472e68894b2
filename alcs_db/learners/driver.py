"""The Python side of the engine: one learner's memory, and every call into compiled code.

Nothing else holds the memory. The driver lends it to `transfer`, `encoding`, `buffer`, `compiled_play` and `quizzing`,
which each fill or read a part of it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import ConfigDict, Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.experience import Experience, Step
from alcs_db.environments.quiz import Quiz
from alcs_db.environments.translation import translated
from alcs_db.errors import DivergedError, InputError, SimulatorError, naming
from alcs_db.learners import compiled_play, quizzing, transfer
from alcs_db.learners.buffer import Buffer, allocate_buffer, read_buffer, write_buffer
from alcs_db.learners.encoding import Encoding
from alcs_db.learners.engine import step as engine
from alcs_db.learners.engine import stepwise
from alcs_db.learners.engine.acs.action_selection import bare
from alcs_db.learners.engine.compiler.entries import ENTRIES, prepare
from alcs_db.learners.engine.memory import BEGIN, FULL, KEPT_MATCH_SETS, NONE, RUN_TIME_MECHANISMS, TERMINATED, Memory
from alcs_db.learners.evidence import Evidence, Findings
from alcs_db.learners.guide import Guide, GuideState
from alcs_db.learners.playing import Limit, Played
from alcs_db.learners.rule_views import Choice, MatchingRule, RuleSource, UsedRule
from alcs_db.rules.bits import Layout
from alcs_db.rules.history import ANCESTORS, as_ancestors
from alcs_db.rules.limits import MAX_REWARD, MAX_SYMBOLS
from alcs_db.rules.parameters import AUTO, Count, Parameters, Reward
from alcs_db.rules.population import Population

_DIVERGED = 1000  # rho has diverged when it is this many times the largest reward
_LARGEST_INT64 = 2**63 - 1  # a rule's actions are the digits of one such number
_MOST_VISITS = 2**24  # perceptions in one trial of the paired learner
_SHOWN_FIELDS = ("quality", "reward", "numerosity", "experience", "t_alp", "expects_change", "marked", "rule_id")


class _Checkpoint(Checked):
    """The engine's part of a checkpoint. It may come from someone's archive, and compiled code indexes with it."""

    model_config = ConfigDict(extra="ignore")

    random: Annotated[int, Field(ge=0, lt=2**64)]
    visits: Annotated[int, Field(ge=0, le=_MOST_VISITS)] = 0  # absent before revision alcs0002
    updates: Count | None = None  # absent in release 0.1.0, where each step was one update
    births: Count = 0  # absent before revision alcs0008
    rho: Reward | None = None
    symbols: list[list[str]] | None = None  # where alphabets grow: each attribute's, in the order of their bits
    # The rest are left out when a run goes on in another environment.
    aliased: list[list[str]] | None = None
    evidence: Findings | None = None
    guide: GuideState | None = None
    buffer: Buffer | None = None


class Driver:
    """One learner's engine, with the evidence and the guide that steer it from Python."""

    def __init__(
        self,
        environment: Environment,
        parameters: Mapping[str, Any],
        mechanisms: Collection[str],
        genome: tuple[int, int],
        seed: int,
        population: Population | None,
    ) -> None:
        """Set up the engine.

        Args:
            environment: Where the learner acts.
            parameters: As a population records them. Some may be `auto`.
            mechanisms: Those of the engine that are switched on.
            genome: The channels of a paired-effector rule and the genes of each, or zeros for other rules.
            seed: Of the engine's random draws.
            population: Rules to start from.
        """
        self.environment, self._parameters = environment, parameters
        self.exploring = True  # the engine has this among its settings too, but those are slower to read
        self._guided = False  # whether the trial under way follows the guide
        self._learning_calls = 0
        self._splits_steps = False

        fixed = {name: value for name, value in parameters.items() if value != AUTO}
        settings: dict[str, Any] = Parameters.recorded(fixed).model_dump()
        settings |= {name: name in mechanisms for name in RUN_TIME_MECHANISMS}
        longest_sequence = settings["max_sequence"] if "max_sequence" in parameters else 1
        shapes: set[str] = set()
        if population:
            population = translated(population, environment)
            shapes = population.needs()
            longest_sequence = max(longest_sequence, int(population.lengths("actions").max()))
        if (environment.actions + 1) ** longest_sequence > _LARGEST_INT64:
            raise InputError(f"Sequences of {longest_sequence} are too long for {environment.actions} actions.")

        self._encoding = Encoding(environment, population)
        has_distributions = "pep" in mechanisms or "distributions" in shapes
        memory = Memory(mechanisms, self._layout, environment.actions, longest_sequence, has_distributions, genome)
        self.memory = memory
        transfer.write_settings(memory, settings, environment)
        memory.state["random"] = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
        if environment.model:
            transfer.write_model(memory, environment.model, self._layout)
        elif quiz := environment.dynamics.quiz:
            quizzing.write_quiz(memory, quiz)
        if "replay" in mechanisms:
            allocate_buffer(memory, settings["buffer_size"])
        memory.grow()

        self._start_numbers = self._start_ids = np.zeros(0, np.int64)  # the rule_no and rule_id of the first rules
        if population is not None:
            self._start_from(population)
        self._evidence = self._evidence_from(Findings(hidden_state="action sequences" in shapes))
        self._guide = Guide(environment, GuideState()) if settings["guide_exploring"] else None

    def _start_from(self, population: Population) -> None:
        memory = self.memory
        if population:
            transfer.write_rules(memory, population, self._layout)
            engine.take_in_rules(memory, len(population))
            self._start_numbers = population.column("rule_no")
            self._start_ids = memory.rules["rule_id"][: len(population)].copy()
        last_times = (population.column(name).max(initial=0) for name in ("t_alp", "t_ga", "t_bseq"))
        memory.state["time"] = max(population.time or 0, *last_times)
        pai_states = {tuple(state) for state in population.rules["pai_state"].drop_null().to_pylist()}
        transfer.write_aliased(memory, sorted(pai_states), self._layout)

    def _evidence_from(self, findings: Findings) -> Evidence | None:
        """Evidence is gathered only if a parameter is `auto`."""
        if AUTO not in self._parameters.values():
            return None
        tabular_lists = bool(self.memory.uses["epe"]) and self._layout.attributes == 1
        return Evidence(self.environment, self._parameters, tabular_lists, findings)

    @property
    def _layout(self) -> Layout:
        return self._encoding.layout

    @property
    def watches_steps(self) -> bool:
        """Whether there is evidence or a guide. Those are Python, and must be told of every exploring step."""
        return self._evidence is not None or self._guide is not None

    # Machine code. It is otherwise loaded, or compiled, at its first call.

    def load_step(self) -> None:
        prepare(self.memory, engine.step)

    def load_play(self) -> None:
        prepare(self.memory, engine.play)

    def load_everything(self) -> None:
        """Load every entry point that this learner can use. The paired learner takes no split steps."""
        unused_module = stepwise.__name__ if self.memory.uses["paired"] else None
        prepare(self.memory, *(entry for entry in ENTRIES if entry.__module__ != unused_module))

    # The mode of play.

    @property
    def epsilon(self) -> float:
        return float(self.memory.settings["epsilon"])

    def set_mode(self, exploring: bool, epsilon: float | None = None) -> None:
        """Let the next trials explore or exploit. By default `epsilon` is the parameter when exploring, and else 0."""
        if epsilon is None:
            epsilon = self._parameters.get("epsilon", 0) if exploring else 0
        elif not 0 <= epsilon <= 1:
            raise InputError(f"epsilon must be from 0 to 1, not {epsilon}.")
        self.exploring = exploring
        self.memory.settings["exploring"] = exploring
        self.memory.settings["epsilon"] = epsilon

    @contextmanager
    def alternating(self, first_explores: bool) -> Iterator[None]:
        """Within this, compiled play changes between exploring and exploiting after each trial."""
        settings = self.memory.settings
        self.set_mode(not first_explores)
        settings["other_epsilon"] = self.epsilon
        self.set_mode(first_explores)
        settings["alternating"] = True
        try:
            yield
        finally:
            settings["alternating"] = False

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Within this, exploiting learns no rewards. Afterwards the clock and the random draws are as they were."""
        settings, state = self.memory.settings, self.memory.state
        beta_rl = settings["beta_rl"]
        saved_state = {name: state[name] for name in ("random", "time", "visit_count")}
        settings["beta_rl"] = 0
        try:
            yield
        finally:
            settings["beta_rl"] = beta_rl
            for name, value in saved_state.items():
                state[name] = value

    # Whole trials, in compiled code.

    def play_model(self, trials_before: int, trials: int, limit: Limit) -> Played:
        self.memory.state["trials_before"] = trials_before
        return compiled_play.play_model(self.memory, trials, limit)

    def play_quiz(
        self, quiz: Quiz, trials_before: int, seeds: Iterable[int], limit: Limit, experience: Experience
    ) -> Played:
        self.memory.state["trials_before"] = trials_before
        return quizzing.play_quiz(self.memory, quiz, seeds, limit, experience)

    def hand_over_moves(self, experience: Experience) -> None:
        """Add to the record the steps that compiled play has explored since the last call."""
        if self.environment.model:
            transfer.take_moves(self.memory, self.environment.model, experience)

    # Trials that Python steps.

    def begin_trial(self, trials_before: int) -> None:
        self.memory.state["trials_before"] = trials_before
        self._guided = self._guide is not None and self.exploring and self._guide.begin()
        self._settle_auto_parameters()

    def _settle_auto_parameters(self) -> None:
        if self._evidence:
            self._evidence.begin()
            for name, value in self._evidence.settled().items():
                self.memory.settings[name] = value

    def end_trial(self) -> None:
        self._guided = False
        if self.exploring:
            self.check_rho()

    def check_rho(self) -> None:
        """Stop if AACS2's average reward has diverged, as version 2 can, since it feeds its own errors back."""
        memory = self.memory
        if memory.uses["average_reward"] and memory.settings["rho_version"] == 2:
            rho = memory.state["rho"]
            largest_reward = np.abs(memory.rules["immediate_reward"]).max(initial=abs(self._parameters["rho"]))
            if abs(rho) > _DIVERGED * max(largest_reward, 1):
                raise DivergedError(
                    f"rho has diverged, to {rho:.3g}. Try a lower zeta, or rho_version=1, which cannot."
                )

    def _check_reward(self, reward: float) -> None:
        if not abs(reward) <= MAX_REWARD:  # written so that NaN fails too
            raise SimulatorError(
                f"{self.environment.spec.id} gave the reward {reward}; it must be finite, and within {MAX_REWARD:g}."
            )

    def _perceive(self, observation: Observation) -> None:
        """Write an observation into p1, and with it the actions that can be taken there."""
        memory = self.memory
        self._encoding.write(memory, observation, "p1")
        if masks := self.environment.masks:
            mask = masks.at(observation)
            allowed = mask.nonzero()[0]
            memory.is_allowed[:] = mask
            memory.allowed[: len(allowed)] = allowed
            memory.state["allowed_count"] = len(allowed)

    def step(self, observation: Observation, reward: float, phase: int) -> int:
        """Learn from the decision that led to this observation, and give the next action, in one call."""
        memory = self.memory
        self._check_reward(reward)
        self._perceive(observation)
        if self._guided and self._guide and phase < TERMINATED:
            offered = self._guide.best_actions(observation)
            memory.offered[: len(offered)] = offered
            memory.state["offered_count"] = len(offered)
        self._learning_calls += 1
        while (action := engine.step(memory, reward, phase)) == FULL:
            memory.grow()
        return int(action)

    def note_explored(self, step: Step, reward: float, terminated: bool) -> None:
        """Tell the evidence and the guide of an exploring step."""
        if self._evidence:
            self._evidence.note(step, reward, terminated)
        if self._guide:
            self._guide.note(step, reward, terminated)

    def note_evidence(self, step: Step, reward: float, terminated: bool) -> None:
        """Tell only the evidence of a step, as in a log, where nothing can be guided."""
        if self._evidence:
            self._evidence.note(step, reward, terminated)

    # The step split into its parts, for a learner that chooses or learns in Python.

    def allow_split_steps(self) -> None:
        """Make ready for the calls below. They can look up any perception, so the engine keeps all the sets it can."""
        if self.memory.uses["paired"]:
            raise InputError("The paired learner learns from whole trials, so it takes no single steps or choices.")
        self.memory.settings["kept_match_sets"] = KEPT_MATCH_SETS
        self._splits_steps = True

    def _memory_at(self, observation: Observation) -> Memory:
        """The memory, ready for a part of the step, with the observation as p1."""
        if not self._splits_steps:
            self.allow_split_steps()
        self._perceive(observation)
        return self.memory

    def draw(self) -> float:
        """The engine's next random number, from 0 up to 1."""
        return stepwise.draw(self.memory)

    def arrive(self, observation: Observation, reward: float, phase: int) -> None:
        """Move the trial on to this observation, without learning or choosing."""
        self._check_reward(reward)
        state = self._memory_at(observation).state
        if phase == BEGIN:
            state["chosen_rule"] = NONE
            state["actions_run"] = state["length"]  # so that no sequence of the last trial goes on
        else:
            state["time"] += 1
            state["actions_run"] += 1

    def learn_from_decision(self, after: Observation, reward: float, phase: int) -> None:
        """Learn from the engine's own decision, which has led to `after`."""
        self._check_reward(reward)
        self._learn(self._memory_at(after), NONE, reward, phase, replayed=False)

    def learn_from_given(self, step: Step, reward: float, phase: int, replayed: bool = False) -> None:
        """Learn from any step, and leave the engine's own decision as it is."""
        before, action, after = step
        self._check_reward(reward)
        memory = self._memory_at(after)
        self._encoding.write(memory, before, "given_p0")
        self._learn(memory, action, reward, phase, replayed)

    def _learn(self, memory: Memory, action: int, reward: float, phase: int, replayed: bool) -> None:
        self._learning_calls += 1
        while stepwise.learn(memory, action, reward, phase, replayed) == FULL:
            memory.grow()

    def count_given_step(self, trials_before: int, follows_on: bool) -> None:
        """Let time pass for a step that the engine did not choose. It begins a trial unless it `follows_on`."""
        if not follows_on:
            self._settle_auto_parameters()
        self.memory.state["time"] += 1
        self.memory.state["trials_before"] = trials_before

    def learn_from_outside(self, step: Step, reward: float, phase: int, trials_before: int, follows_on: bool) -> None:
        """Count a given step, and learn from it as an exploring trial would, whatever the present mode."""
        self._check_reward(reward)
        if not self._splits_steps:
            self.allow_split_steps()
        self.count_given_step(trials_before, follows_on)
        self.memory.settings["exploring"] = True
        try:
            self.learn_from_given(step, reward, phase)
        finally:
            self.memory.settings["exploring"] = self.exploring

    def match_set(self, observation: Observation) -> list[MatchingRule]:
        memory = self._memory_at(observation)
        row = stepwise.match(memory)
        slots = memory.match_sets[row, : memory.match_sizes[row]].tolist()
        return [self._matching_rule(slot, observation) for slot in slots]

    def _matching_rule(self, slot: int, observation: Observation) -> MatchingRule:
        rule = self.memory.rules[slot]
        return MatchingRule(
            actions=self._actions_of(rule),
            fitness=float(stepwise.fitness_of(self.memory, slot)),
            source=RuleSource(self._learning_calls, observation, slot),
            **{name: rule[name].item() for name in _SHOWN_FIELDS},
        )

    def _actions_of(self, rule: Any) -> tuple[int, ...]:
        digits, base = int(rule["actions"]), self.environment.actions + 1
        return tuple(digits // base**position % base - 1 for position in range(rule["length"]))

    def is_current(self, rule: MatchingRule, observation: Observation) -> bool:
        """Whether a rule was read at this observation, with nothing learned since."""
        return rule.source.learning_calls == self._learning_calls and rule.source.observation == observation

    def choose(self, observation: Observation) -> Choice:
        """The guide's choice in a guided trial, and otherwise the engine's. It is not acted on yet."""
        if self._guided and self._guide:
            offered = self._guide.best_actions(observation)
            return offered[int(self.draw() * len(offered))]
        choice = int(stepwise.choose(self._memory_at(observation)))
        return self._matching_rule(choice, observation) if choice >= 0 else bare(choice)

    def act(self, observation: Observation, choice: Choice) -> int:
        """Make a choice the decision under way, and give its first action."""
        engine_choice = choice.source.slot if isinstance(choice, MatchingRule) else bare(choice)
        return int(stepwise.act(self._memory_at(observation), engine_choice))

    def in_sequence(self, observation: Observation) -> bool:
        """Whether the decision under way has a further action that can be taken here."""
        state = self.memory.state
        return bool(state["actions_run"] < state["length"] and stepwise.in_sequence(self._memory_at(observation)))

    def continue_sequence(self, observation: Observation) -> int:
        """The next action of the sequence under way."""
        return int(stepwise.act(self._memory_at(observation), NONE))

    # What has been learned.

    def _slots_and_numbers(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The population's slots, and the rule_no of each. The first rules keep theirs until one is born or deleted."""
        slots = transfer.living(self.memory)
        unchanged = np.array_equal(self.memory.rules["rule_id"][slots], self._start_ids)
        return slots, self._start_numbers if unchanged else np.arange(len(slots))

    def last_rule(self) -> UsedRule | None:
        state = self.memory.state
        if state["chosen_rule"] == NONE:
            return None
        rule = self.memory.rules[state["chosen_rule"]]
        slots, numbers = self._slots_and_numbers()
        rule_no = next(iter(numbers[slots == state["chosen_rule"]].tolist()), None)
        position = max(0, min(int(state["actions_run"]), int(state["length"]) - 1))
        return UsedRule(rule_no, int(rule["rule_id"]), self._actions_of(rule), position)

    def population(self) -> Population:
        """The rules, with those parameters whose values learning has settled."""
        slots, numbers = self._slots_and_numbers()
        population = Population(
            attributes=self._layout.attributes,
            **transfer.read_rules(self.memory, self._layout, slots),
            parameters=self._rho() | (self._evidence.settled() if self._evidence else {}),
            time=int(self.memory.state["time"]),
        )
        return population.numbered_as(numbers)

    def ancestors(self) -> pa.Table:
        """The deleted rules that the present ones descend from, as a store takes them."""
        slots = transfer.ancestors(self.memory)
        if not len(slots):
            return ANCESTORS.empty_table()
        tables = transfer.read_rules(self.memory, self._layout, slots)
        return as_ancestors(Population(attributes=self._layout.attributes, **tables))

    def _rho(self) -> dict[str, float]:
        return {"rho": float(self.memory.state["rho"])} if self.memory.uses["average_reward"] else {}

    def _progress(self) -> dict[str, float]:
        return {"updates": int(self.memory.state["updates"]), **self._rho()}

    def census(self, with_knowledge: bool) -> dict[str, float]:
        """The curves' figures for anticipatory rules. Measuring knowledge overwrites p0, so not within a trial."""
        memory = self.memory
        slots = transfer.living(memory)
        reliable = slots[memory.rules["quality"][slots] > memory.settings["theta_r"]]
        figures = {"rules": float(len(slots)), "reliable": float(len(reliable))} | self._progress()
        if len(reliable):
            figures["specificity"] = float(memory.rules["specified"][reliable].mean()) / len(memory.attribute_bits)
        if with_knowledge and len(memory.transitions):
            figures["knowledge"] = 100 * engine.count_known(memory) / len(memory.transitions)
        return figures

    def paired_census(self) -> dict[str, float]:
        """The curves' figures for paired-effector rules."""
        slots = transfer.living(self.memory)
        return {"rules": float(len(slots)), "diversity": transfer.diversity(self.memory, slots)} | self._progress()

    # Checkpoints.

    def checkpoint(self) -> dict[str, Any]:
        """All that the engine needs besides its rules to go on exactly, as JSON."""
        memory = self.memory
        saved: dict[str, Any] = {
            "visits": int(memory.state["visit_count"]),
            "births": int(memory.state["births"]),
            **self._progress(),
            "random": str(memory.state["random"]),  # as text, since JSON's readers round a number of 64 bits
            "aliased": transfer.read_aliased(memory, self._layout),
        }
        if self._encoding.grows:
            saved["symbols"] = [list(symbols) for symbols in self._encoding.symbols]
        if len(memory.buffer):
            saved["buffer"] = read_buffer(memory, self._layout).model_dump(mode="json")
        if self._guide:
            saved["guide"] = self._guide.state().model_dump(mode="json")
        if self._evidence:
            saved["evidence"] = self._evidence.findings().model_dump(mode="json")
        return saved

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        """Go on from a checkpoint. Its parts for which this learner has no use are passed over."""
        memory, environment = self.memory, self.environment
        with naming("The checkpoint"):
            saved = _Checkpoint.checked(checkpoint)
            if saved.symbols and (
                len(saved.symbols) != self._layout.attributes or sum(map(len, saved.symbols)) > MAX_SYMBOLS
            ):
                raise InputError("its symbols do not fit the environment.")
            buffer = saved.buffer if len(memory.buffer) else None
            aliased = list(map(environment.positions_of, saved.aliased or ()))
            buffered = list(map(environment.positions_of, buffer.perceptions if buffer else ()))
            if saved.evidence:
                self._evidence = self._evidence_from(saved.evidence)
            if saved.guide and self._guide:
                self._guide = Guide(environment, saved.guide)

        if saved.symbols:
            self._encoding.lay_out(memory, saved.symbols)
        for observation in (*aliased, *buffered):  # so that each of its symbols has a bit
            self._encoding.write(memory, observation, "p1")
        self._restore_counters(saved)
        if buffer:
            with naming("The checkpoint"):
                perceptions = list(map(environment.symbols_of, buffered))
                write_buffer(memory, self._layout, buffer.model_copy(update={"perceptions": perceptions}))
        if saved.aliased is not None:
            transfer.write_aliased(memory, list(map(environment.symbols_of, aliased)), self._layout)

    def _restore_counters(self, saved: _Checkpoint) -> None:
        state = self.memory.state
        state["random"], state["visit_count"] = saved.random, saved.visits
        state["births"] = max(state["births"], saved.births)
        state["updates"] = state["time"] if saved.updates is None else saved.updates
        if saved.rho is not None and self.memory.uses["average_reward"]:
            state["rho"] = saved.rho

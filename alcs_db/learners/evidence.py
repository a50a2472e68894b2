"""What exploring has shown of an environment, which settles the parameters that are `auto`.

`max_sequence` rises above 1 once the steps show hidden state. `consider_all` comes on once steps that change nothing
are seen to matter.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.experience import Step
from alcs_db.errors import InputError
from alcs_db.rules.parameters import AUTO, Count, Parameters

# A step with its origin: the origin, the perception, the action, and the next perception. The origin is the last
# perception of the trial that differed from this one.
History = tuple[Observation, Observation, int, Observation]
AnyPerception = TypeVar("AnyPerception")

_NO_ORIGIN: Observation = ()  # until a trial has left its first perception
_LONGEST_SEQUENCE = Parameters.model_fields["max_sequence"].default
_MOST_HISTORIES = 20_000
_FIRST_REVIEW = 200  # steps. Each later review comes after a quarter more of them.
_FALSE_ALARMS = 0.001  # the chance, at a review, of finding hidden state where there is none
_CLEAR_LEAD = 3  # standard deviations by which an action's stays must outnumber its moves


class Findings(Checked):
    """The evidence as a checkpoint holds it. A stay is a step that changed nothing, and a move is any other."""

    steps: Count = 0  # that were counted towards an open question
    next_review: Count = _FIRST_REVIEW
    best_stay: float | None = None  # the highest reward of a stay
    best_move: float | None = None
    terminates: bool = False  # whether any trial has terminated
    ends_unseen: bool = False  # whether a stay has terminated one
    usually_stays: bool = False  # whether some action that can move mostly stays
    hidden_state: bool = False
    perceptions: list[list[str]] = Field(default_factory=list)
    # Each History, with its perceptions as their numbers in that list, and then its count.
    histories: list[tuple[Count, Count, Count, Count, Count]] = Field(default_factory=list)


def _log_predicted(counts: Collection[int], outcomes: int) -> float:
    """The log probability that the Krichevsky-Trofimov estimator gives a sequence with these counts."""
    of_counts = sum(math.lgamma(count + 0.5) - math.lgamma(0.5) for count in counts)
    return of_counts + math.lgamma(outcomes / 2) - math.lgamma(sum(counts) + outcomes / 2)


def perceptions_hiding_state(histories: Mapping[tuple[Any, AnyPerception, int, Any], int]) -> Iterator[AnyPerception]:
    """The perceptions at which an action's outcome depends on where the agent came from, as at an aliased one.

    Prediction that knows the origin is set against the best fit that does not. By chance, that likelihood ratio
    passes 1/p with probability at most p, however few the counts (Wasserman, Ramdas and Balakrishnan, 2020).
    """
    # For each perception and action, the counts of outcomes by origin.
    tables: dict[tuple[AnyPerception, int], dict[Any, dict[Any, int]]] = defaultdict(dict)
    for (origin, perception, action, outcome), count in histories.items():
        if count:
            tables[perception, action].setdefault(origin, {})[outcome] = count
    for (perception, _), by_origin in tables.items():
        if len(by_origin) == 1:  # prediction never beats the best fit
            continue
        pooled = Counter[Any]()
        for counts in by_origin.values():
            pooled.update(counts)
        with_origin = sum(_log_predicted(counts.values(), len(pooled)) for counts in by_origin.values())
        without_origin = sum(count * math.log(count / pooled.total()) for count in pooled.values())
        if with_origin - without_origin > math.log(len(tables) / _FALSE_ALARMS):
            yield perception


def _usually_stays(histories: Mapping[History, int]) -> bool:
    """Whether some action, at a perception from which it can move, stays clearly more often than it moves."""
    stays, moves = Counter[tuple[Observation, int]](), Counter[tuple[Observation, int]]()
    for (_, before, action, after), count in histories.items():
        if after == before:
            stays[before, action] += count
        else:
            moves[before, action] += count
    return any(stays[pair] - moves[pair] > _CLEAR_LEAD * math.sqrt(stays[pair] + moves[pair]) for pair in moves)


class Evidence:
    """Takes in exploring steps, and gives the values of the `auto` parameters."""

    def __init__(
        self, environment: Environment, parameters: Mapping[str, Any], tabular_lists: bool, findings: Findings
    ) -> None:
        """Go on from `findings`.

        `tabular_lists` is true for BEACS with a single attribute. Its rules cannot generalise, and each goes by its
        likeliest outcome, so an action that usually stays would never be chosen without `consider_all`.
        """
        self._environment = environment
        self._auto = [name for name, value in parameters.items() if value == AUTO]
        self._asks_hidden_state = "max_sequence" in self._auto
        self._asks_usual_stays = tabular_lists and "consider_all" in self._auto
        self._findings = findings.model_dump(exclude={"perceptions", "histories"})
        self._origin = _NO_ORIGIN
        self._histories = Counter[History]()
        observations = [
            environment.positions_of(symbols) if symbols else _NO_ORIGIN for symbols in findings.perceptions
        ]
        for origin, before, action, after, count in findings.histories:
            if max(origin, before, after) >= len(observations):
                raise InputError("its evidence names a perception that it does not have.")
            self._histories[observations[origin], observations[before], action, observations[after]] = count

    def findings(self) -> Findings:
        """The evidence for a checkpoint. Perceptions go by their symbols, whose positions can differ between runs."""
        numbers: dict[Observation, int] = {}

        def number_of(observation: Observation) -> int:
            return numbers.setdefault(observation, len(numbers))

        histories = [
            (number_of(origin), number_of(before), action, number_of(after), count)
            for (origin, before, action, after), count in self._histories.items()
        ]
        symbols_of = self._environment.symbols_of
        perceptions = [() if observation == _NO_ORIGIN else symbols_of(observation) for observation in numbers]
        return Findings.checked(self._findings | {"perceptions": perceptions, "histories": histories})

    def _has_open_question(self) -> bool:
        """Whether histories must still be counted. A question is closed for good once its answer is yes."""
        if self._asks_hidden_state and not self._findings["hidden_state"]:
            return True
        return self._asks_usual_stays and not self._findings["usually_stays"]

    def begin(self) -> None:
        """Start a trial."""
        self._origin = _NO_ORIGIN

    def note(self, step: Step, reward: float, terminated: bool) -> None:
        """Take in an exploring step."""
        before, action, after = step
        findings, stayed = self._findings, before == after
        best = "best_stay" if stayed else "best_move"
        if findings[best] is None or reward > findings[best]:
            findings[best] = reward
        if terminated:
            findings["terminates"] = True
            findings["ends_unseen"] |= stayed
        if not self._has_open_question():
            return
        # A full table stops altogether. Counting on in its own rows would make outcomes seem tied to origins.
        if len(self._histories) < _MOST_HISTORIES:
            self._histories[self._origin, before, action, after] += 1
        if not stayed:
            self._origin = before
        findings["steps"] += 1
        if findings["steps"] >= findings["next_review"]:
            self._review()

    def _review(self) -> None:
        findings = self._findings
        findings["next_review"] += findings["next_review"] // 4
        findings["usually_stays"] |= _usually_stays(self._histories)
        if self._asks_hidden_state and any(perceptions_hiding_state(self._histories)):
            findings["hidden_state"] = True
        if not self._has_open_question():
            self._histories.clear()

    def _staying_pays(self) -> bool:
        """Whether a stay has earned something, or more than any move, or as much in a task that has never ended."""
        best_stay, best_move = self._findings["best_stay"], self._findings["best_move"]
        if best_stay is None:
            return False
        if best_move is None or best_stay > 0 or best_stay > best_move:
            return True
        return best_stay == best_move and not self._findings["terminates"]

    def _staying_matters(self) -> bool:
        """Whether rules that expect no change should be chosen too.

        They are otherwise left out, because a general one overrates most of the perceptions that it matches.
        """
        usually_stays = self._asks_usual_stays and self._findings["usually_stays"]
        return bool(self._staying_pays() or self._findings["ends_unseen"] or usually_stays)

    def settled(self) -> dict[str, Any]:
        """The value that each `auto` parameter has now."""
        longest = _LONGEST_SEQUENCE if self._findings["hidden_state"] else 1
        values = {"consider_all": self._staying_matters(), "max_sequence": longest}
        return {name: values[name] for name in self._auto}

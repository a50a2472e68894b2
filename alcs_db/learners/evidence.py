"""What exploring has shown of an environment, which settles the parameters that are `auto`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import Field

from alcs_db.checking import Checked
from alcs_db.environments.environment import Environment, Observation
from alcs_db.errors import InputError
from alcs_db.rules.parameters import AUTO, Count, Parameters

# The last other perception of the trial (empty at its start), the perception, the action, and what followed.
History = tuple[Observation, Observation, int, Observation]
Seen = TypeVar("Seen")

_LONGEST = Parameters.model_fields["max_sequence"].default
_MOST_HISTORIES = 20_000
_FIRST_REVIEW = 200  # steps; each later review comes a quarter later
_FALSE_ALARMS = 0.001  # the chance, at a review, of finding hidden state where there is none


class Findings(Checked):
    """The evidence as a checkpoint holds it."""

    steps: Count = 0
    next_review: Count = _FIRST_REVIEW
    best_stay: float | None = None  # the highest reward of a step that changed nothing
    best_move: float | None = None
    terminates: bool = False
    ends_unseen: bool = False  # a step that changed nothing ended a trial
    usually_stays: bool = False  # some action that can change the perception mostly does not
    hidden_state: bool = False
    perceptions: list[list[str]] = Field(default_factory=list)
    histories: list[tuple[Count, Count, Count, Count, Count]] = Field(default_factory=list)  # by those, with counts


def _log_predicted(counts: Iterable[int], outcomes: int) -> float:
    """The log probability that the Krichevsky-Trofimov estimator gives a sequence with these counts."""
    counts = list(counts)
    each = sum(math.lgamma(count + 0.5) - math.lgamma(0.5) for count in counts)
    return each + math.lgamma(outcomes / 2) - math.lgamma(sum(counts) + outcomes / 2)


def hiding_state(histories: Mapping[tuple[Any, Seen, int, Any], int]) -> Iterator[Seen]:
    """The perceptions at which an action's outcome depends on where the agent came from, as at an aliased one.

    Prediction that knows the origin is set against the best fit that does not. By chance, that likelihood ratio
    passes 1/p with probability at most p, however few the counts (Wasserman, Ramdas and Balakrishnan, 2020).
    """
    tables: dict[tuple[Seen, int], dict[Any, dict[Any, int]]] = defaultdict(dict)
    for (origin, perception, action, following), count in histories.items():
        if count:
            tables[perception, action].setdefault(origin, {})[following] = count
    for (perception, _), by_origin in tables.items():
        if len(by_origin) == 1:  # prediction never beats the best fit
            continue
        pooled = Counter[Any]()
        for counts in by_origin.values():
            pooled.update(counts)
        with_origin = sum(_log_predicted(counts.values(), len(pooled)) for counts in by_origin.values())
        without = sum(count * math.log(count / pooled.total()) for count in pooled.values())
        if with_origin - without > math.log(len(tables) / _FALSE_ALARMS):
            yield perception


def _usually_stays(histories: Mapping[History, int]) -> bool:
    stays, moves = Counter[tuple[Observation, int]](), Counter[tuple[Observation, int]]()
    for (_, perception, action, following), count in histories.items():
        (stays if following == perception else moves)[perception, action] += count
    return any(stays[pair] - count > 3 * math.sqrt(stays[pair] + count) for pair, count in moves.items())


class Evidence:
    def __init__(
        self, environment: Environment, parameters: Mapping[str, Any], tabular_lists: bool, findings: Findings | None
    ) -> None:
        """`tabular_lists` is for BEACS with one attribute. It goes by the likeliest outcome, and cannot generalise."""
        self._auto = [name for name, value in parameters.items() if value == AUTO]
        self._tabular = tabular_lists and "consider_all" in self._auto
        self._found: dict[str, Any] = dict(findings or Findings())
        self._environment = environment
        met = dict(enumerate(environment.positions_of(one) if one else () for one in self._found.pop("perceptions")))
        self._histories = Counter[History]()
        for origin, before, action, after, count in self._found.pop("histories"):
            if not met.keys() >= {origin, before, after}:
                raise InputError("its evidence names a perception that it does not have.")
            self._histories[met[origin], met[before], action, met[after]] = count
        self._origin: Observation = ()

    def findings(self) -> Findings:
        """Perceptions go by their symbols, since their positions can be others in another process."""
        met: dict[Observation, int] = defaultdict(lambda: len(met))
        histories = [
            (met[origin], met[before], action, met[after], count)
            for (origin, before, action, after), count in self._histories.items()
        ]
        perceptions = [one and self._environment.symbols_of(one) for one in met]
        return Findings.checked(self._found | {"perceptions": perceptions, "histories": histories})

    def _open_question(self) -> bool:
        found = self._found
        return ("max_sequence" in self._auto and not found["hidden_state"]) or (
            self._tabular and not found["usually_stays"]
        )

    def begin(self) -> None:
        self._origin = ()

    def note(self, before: Observation, action: int, reward: float, after: Observation, terminated: bool) -> None:
        found, stayed = self._found, before == after
        best = "best_stay" if stayed else "best_move"
        if found[best] is None or reward > found[best]:
            found[best] = reward
        if terminated:
            found["terminates"], found["ends_unseen"] = True, found["ends_unseen"] or stayed
        if self._open_question():
            # A full table stops altogether. Counting on in its own rows would make outcomes seem tied to origins.
            if len(self._histories) < _MOST_HISTORIES:
                self._histories[self._origin, before, action, after] += 1
            if not stayed:
                self._origin = before
            found["steps"] += 1
            if found["steps"] >= found["next_review"]:
                self._review()

    def _review(self) -> None:
        found, histories = self._found, self._histories
        found["next_review"] += found["next_review"] // 4
        found["usually_stays"] |= _usually_stays(histories)
        found["hidden_state"] |= "max_sequence" in self._auto and any(hiding_state(histories))
        if not self._open_question():
            histories.clear()

    def _staying_matters(self) -> bool:
        """Rules that expect no change are otherwise left out, since a general one overrates most places."""
        found = self._found
        stay, move = found["best_stay"], -math.inf if found["best_move"] is None else found["best_move"]
        pays = stay is not None and (stay > min(move, 0) or (stay == move and not found["terminates"]))
        return bool(pays or found["ends_unseen"] or (self._tabular and found["usually_stays"]))

    def settled(self) -> dict[str, Any]:
        """The value that each `auto` parameter has now."""
        longest = _LONGEST if self._found["hidden_state"] else 1
        values = {"consider_all": self._staying_matters(), "max_sequence": longest}
        return {name: values[name] for name in self._auto}

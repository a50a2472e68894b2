"""The conditions on which a run stops before its last trial."""

import math
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from alcs_db.errors import InputError, unknown

Callback = Callable[[dict[str, float]], object]  # given each point of the curve; it stops the run by returning true
Until = str | Callback | Sequence[str | Callback]
Curves = Mapping[str, Sequence[float]]

CALLBACK = "callback"  # A record cannot hold a function, and has this word in its place.

_SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600}
_BETTER_WHEN_LOWER = ("steps", "greedy_steps", "exploit_steps")
_PERCENTAGES = ("knowledge", "accuracy")
_RELATIONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}

# A curve has reached a plateau when the means of its last few stretches are nearly the same.
_PLATEAU = "plateau"
_POINTS_IN_A_STRETCH = 10
_STRETCHES = 3  # Two could be level on either side of a peak.
_LEVEL_WITHIN = 0.02

_FORM = re.compile(
    r"""\s* (?P<metric>[^<>=]+?) \s* (?P<relation>[<>]?=|[<>]) \s*
        (?: (?P<plateau>plateau) (?::(?P<points>[1-9]\d{0,5}))? | (?P<number>[-+]?[\d.]+(?:e[-+]?\d+)?) %? ) \s*""",
    re.IGNORECASE | re.VERBOSE,
)
_FORMS = "a figure to reach (knowledge=100, steps<=8), a plateau (reward=plateau) or a time (minutes=5)"


@dataclass(frozen=True)
class Condition:
    text: str
    metric: str
    relation: str
    value: float  # for a plateau, the points in each stretch

    @classmethod
    def of(cls, text: str) -> "Condition":
        """The condition that a text such as "knowledge=100" states. An equals sign means reaching the value."""
        unreadable = InputError(f"Cannot read the condition {text!r}. Give {_FORMS}.")
        parts = _FORM.fullmatch(text)
        if not parts:
            raise unreadable
        metric, relation = parts["metric"], parts["relation"]
        if parts["plateau"]:
            if relation != "=" or metric in _SECONDS_IN:
                raise unreadable
            return cls(text.strip(), metric, _PLATEAU, int(parts["points"] or _POINTS_IN_A_STRETCH))
        try:
            value = float(parts["number"])
        except ValueError:
            raise unreadable from None
        if relation == "=":
            relation = "<=" if metric in _BETTER_WHEN_LOWER else ">="
        is_rising = relation.startswith(">")
        if not math.isfinite(value) or (metric in _SECONDS_IN and not (is_rising and value > 0)):
            raise unreadable
        if metric in _PERCENTAGES and is_rising and not _RELATIONS[relation](100, value):
            raise InputError(f"{metric} is a percentage, so it never passes 100.")
        return cls(text.strip(), metric, relation, value)

    def holds(self, curve: Sequence[float]) -> bool:
        if self.relation != _PLATEAU:
            return bool(curve) and bool(_RELATIONS[self.relation](curve[-1], self.value))
        span = int(self.value)
        first = len(curve) - _STRETCHES * span
        if first < 0:
            return False
        means = [fmean(curve[start : start + span]) for start in range(first, len(curve), span)]
        has_started = all(means)  # A curve that is level at zero has yet to start.
        return has_started and math.isclose(min(means), max(means), rel_tol=_LEVEL_WITHIN)


class Stopping:
    """All the conditions of one run. It stops as soon as any of them holds."""

    def __init__(self, until: Until) -> None:
        entries = [until] if isinstance(until, str) or callable(until) else list(until)
        self.callbacks = [entry for entry in entries if callable(entry)]
        conditions = [Condition.of(str(entry)) for entry in entries if not callable(entry) and entry != CALLBACK]
        self.texts = [condition.text for condition in conditions]
        if len(conditions) < len(entries):
            self.texts.append(CALLBACK)
        self._on_curves = [condition for condition in conditions if condition.metric not in _SECONDS_IN]
        time_limits = [
            (condition.value * _SECONDS_IN[condition.metric], condition.text)
            for condition in conditions
            if condition.metric in _SECONDS_IN
        ]
        self.seconds, self._time_limit_text = min(time_limits, default=(math.inf, ""))

    def check_known(self, curves: Collection[str]) -> None:
        """Refuse a condition on a curve that the run does not have."""
        missing = [condition.metric for condition in self._on_curves if condition.metric not in curves]
        if not missing:
            return
        metric = missing[0]
        if metric == "knowledge":
            raise InputError(
                "This run has no curve of knowledge to stop on. "
                "It needs an environment that lists its transitions, or a log with episodes held out."
            )
        if metric.startswith("exploit_") and "exploit_steps" not in curves:
            raise InputError(f"A run has the curve {metric} only with --alternate.")
        raise unknown("curve to stop on named", metric, [*curves, *_SECONDS_IN])

    def out_of_time(self, seconds: float) -> str | None:
        """The text of the time limit, if so many `seconds` have reached it."""
        return self._time_limit_text if seconds >= self.seconds else None

    def at_point(self, curves: Curves, point: dict[str, float]) -> str | None:
        """The text of the first condition that holds, now that the curves have this further point."""
        holding = [
            condition.text
            for condition in self._on_curves
            if condition.metric in point and condition.holds(curves[condition.metric])
        ]
        holding += [CALLBACK for callback in self.callbacks if callback(dict(point))]
        return holding[0] if holding else None

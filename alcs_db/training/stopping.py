"""The conditions on which a run stops before its last trial."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from alcs_db.errors import InputError, unknown

Callback = Callable[[dict[str, float]], object]  # given each point of the curve; it stops the run by returning true
Until = str | Callback | Sequence[str | Callback]
Curves = Mapping[str, Sequence[float]]

CALLBACK = "callback"  # what stands for one in a record

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600}
_FALLING = ("steps", "greedy_steps", "exploit_steps")
_PLATEAU_POINTS = 10
_STRETCHES = 3  # two can be level on either side of a peak
_LEVEL = 0.02
_FORM = re.compile(
    r"\s*([^<>=]+?)\s*([<>]?=|[<>])\s*(?:(plateau)(?::([1-9]\d{0,5}))?|([-+]?[\d.]+(?:e[-+]?\d+)?)%?)\s*", re.IGNORECASE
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
        try:
            if not (found := _FORM.fullmatch(text)):
                raise ValueError
            metric, relation, plateau, points, number = found.groups()
            if not math.isfinite(value := float(points or number or _PLATEAU_POINTS)):
                raise ValueError
            if (plateau and relation != "=") or (metric in _SECONDS and (plateau or "<" in relation or value <= 0)):
                raise ValueError
        except ValueError:
            raise InputError(f"Cannot read the condition {text!r}. Give {_FORMS}.") from None
        if (
            metric in ("knowledge", "accuracy")
            and not plateau
            and value > 100 - 1e-9 * (relation == ">")
            and "<" not in relation
        ):
            raise InputError(f"{metric} is a percentage, so it never passes 100.")
        relation = "plateau" if plateau else relation if relation != "=" else "<=" if metric in _FALLING else ">="
        return cls(text.strip(), metric, relation, value)

    def holds(self, values: Sequence[float]) -> bool:
        if self.relation == "plateau":  # at zero, a curve has yet to start
            span = int(self.value)
            if len(values) < _STRETCHES * span:
                return False
            means = [fmean(values[len(values) - (n + 1) * span : len(values) - n * span]) for n in range(_STRETCHES)]
            return all(means) and math.isclose(min(means), max(means), rel_tol=_LEVEL)
        last = values[-1] if values else math.nan
        return {">=": last >= self.value, ">": last > self.value, "<=": last <= self.value, "<": last < self.value}[
            self.relation
        ]


class Stopping:
    def __init__(self, until: Until) -> None:
        given = [until] if isinstance(until, str) or callable(until) else list(until)
        self.callbacks = [one for one in given if callable(one)]
        conditions = [Condition.of(str(one)) for one in given if not callable(one) and one != CALLBACK]
        self.texts = [one.text for one in conditions] + [CALLBACK] * (len(conditions) < len(given))
        self._on_curves = [one for one in conditions if one.metric not in _SECONDS]
        times = [(one.value * _SECONDS[one.metric], one.text) for one in conditions if one.metric in _SECONDS]
        self.seconds, self._budget = min(times, default=(math.inf, ""))

    def check_known(self, curves: Collection[str]) -> None:
        for one in self._on_curves:
            if one.metric not in curves:
                needs = " It needs an environment that lists its transitions, or a log with episodes held out."
                if one.metric == "knowledge":
                    raise InputError(f"This run has no curve of knowledge to stop on.{needs}")
                if one.metric.startswith("exploit_") and "exploit_steps" not in curves:
                    raise InputError(f"A run has the curve {one.metric} only with --alternate.")
                raise unknown("curve to stop on named", one.metric, [*curves, *_SECONDS])

    def out_of_time(self, seconds: float) -> str | None:
        return self._budget if seconds >= self.seconds else None

    def at_point(self, curves: Curves, point: dict[str, float]) -> str | None:
        """The first condition that holds, now that the curves have this further point."""
        met = [one.text for one in self._on_curves if one.metric in point and one.holds(curves[one.metric])]
        met += [CALLBACK for callback in self.callbacks if callback(dict(point))]
        return next(iter(met), None)

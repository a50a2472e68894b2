"""These tools time the calls and commands of this alcs-db and of an earlier one."""

import json
import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium
import psutil

Figures = Iterator[dict[str, Any]]
ALCS = str(Path(sysconfig.get_path("scripts"), "alcs"))
TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))


@dataclass(frozen=True)
class Side:
    """A side is one install, with a folder for its stores and its compiled code."""

    folder: Path
    packages: Path | None = None

    @property
    def variables(self) -> dict[str, str]:
        cache = {"NUMBA_CACHE_DIR": str(self.folder / "compiled")}
        return os.environ | cache | ({"PYTHONPATH": str(self.packages)} if self.packages else {})

    @property
    def paper_store(self) -> Path:
        if not (path := self.folder / "paper.duckdb").exists():
            raise SystemExit("This benchmark reads the paper's store. Run `grid` first, with the same options.")
        return path

    def fresh(self, name: str) -> Path:
        path = self.folder / f"{name}.duckdb"
        for old in (path, Path(f"{path}.wal")):
            old.unlink(missing_ok=True)
        return path

    def command(self, *arguments: object) -> dict[str, float]:
        """Run `alcs`. Its CPU time and its peak of resident memory include its workers'."""
        import resource  # which Windows lacks, and the tests import this file there too

        started, before, peak = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN), 0
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = psutil.Popen([ALCS, *map(str, arguments)], env=self.variables, **quiet)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
                )
            time.sleep(0.02 if time.perf_counter() - started < 20 else 0.2)
        if process.returncode:
            raise SystemExit(f"alcs {' '.join(map(str, arguments))} failed.")
        seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return {"seconds": seconds, "cpu_seconds": cpu, "peak_gb": peak / 1e9}

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Call a function of `workloads.py`, in a process that imports this install."""
        given = json.dumps([function.__name__, *arguments], default=str)
        command = [sys.executable, "-P", function.__code__.co_filename, given]
        return json.loads(subprocess.check_output(command, env=self.variables))


@dataclass(frozen=True)
class Bench:
    """This is what a benchmark is given: a folder to work in, and the peers that the user has named."""

    folder: Path  # kept between benchmarks, so that later ones can use the paper's store
    authors: Path | None
    pyalcs: Path | None  # a Python that has its version 3.0
    before: Path | None  # a folder into which an earlier alcs-db was installed, with pip's --no-deps and --target

    @property
    def ours(self) -> Side:
        return Side(self.folder)

    @property
    def sides(self) -> list[Side]:
        if not self.before:
            return [self.ours]
        (self.folder / "before").mkdir(exist_ok=True)
        return [self.ours, Side(self.folder / "before", self.before.resolve())]

    def fresh(self, name: str) -> Path:
        return self.ours.fresh(name)

    def on_each_side(self, work: str, measure: Callable[[Side], Mapping[str, float]], rounds: int = 1) -> Figures:
        """Let the sides take turns, and yield a row for each figure, with its median on each side."""
        by_round = [[measure(side) for side in self.sides] for _ in range(rounds)]
        for name in by_round[0][0]:
            now, *before = (median(figures[name] for figures in side) for side in zip(*by_round, strict=True))
            beside = {"before": before[0], "before_over_now": before[0] / now if now else None} if before else {}
            yield {"work": work, "figure": name, "now": now, **beside}


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """Give the median time that a call takes."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return median(times)

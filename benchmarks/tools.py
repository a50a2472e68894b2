"""Timing calls and commands."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium
import psutil

Figures = Iterator[dict[str, Any]]
ALCS = str(Path(sys.executable).with_name("alcs"))
TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))


@dataclass(frozen=True)
class Bench:
    folder: Path  # kept between benchmarks, so that later ones can use the paper's store
    authors: Path | None
    pyalcs: Path | None  # a Python that has its version 3.0
    before: Path | None  # a folder into which an earlier alcs-db was installed, with pip's --no-deps and --target

    @property
    def paper_store(self) -> Path:
        path = self.folder / "paper.duckdb"
        if not path.exists():
            raise SystemExit("This benchmark reads the paper's store. Run `grid` first, with the same --folder.")
        return path

    def fresh(self, name: str) -> Path:
        path = self.folder / f"{name}.duckdb"
        for old in (path, Path(f"{path}.wal")):
            old.unlink(missing_ok=True)
        return path


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return median(times)


def command(*arguments: object) -> dict[str, float]:
    """Run `alcs`, and give its time and the peak of the summed resident memory of it and its workers."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([ALCS, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)]))
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"alcs {arguments[0]} failed.")
    return {"seconds": time.perf_counter() - started, "peak_gb": peak / 1e9}

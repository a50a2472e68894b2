"""This puts a server on loopback under load, and kills it under load."""

import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from . import workloads
from .tools import ALCS, Bench, Figures, Side


@contextmanager
def serving(
    path: Path, *options: object, port: int = 0, variables: Mapping[str, str] | None = None
) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    arguments = [ALCS, "serve", "--store", str(path), "--port", str(port), *map(str, options)]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=variables) as process:
        try:
            assert process.stderr
            address = re.search(r"http://\S+", line := process.stderr.readline())
            if address is None:
                raise RuntimeError(line)
            httpx.get(address[0], timeout=60)
            yield address[0], process
        finally:
            process.terminate()
            process.communicate()


def under_load(duration: float, kill: bool, side: Side, writers: int = 16, readers: int = 4) -> dict[str, float]:
    path, variables = side.fresh("load"), side.variables
    with serving(path, variables=variables) as (url, process), ThreadPoolExecutor(1) as pool:
        clients = pool.submit(side.call, workloads.clients, url, duration, writers, readers)
        if kill:
            while not (clients.done() or httpx.get(f"{url}/api/runs", timeout=60).json()["runs"]["rows"]):
                time.sleep(0.2)
            time.sleep(duration / 2)
            process.kill()
            process.wait()
            with serving(path, port=int(url.rpartition(":")[2]), variables=variables):
                pool.shutdown()
        figures: dict[str, float] = clients.result()
    side.command("db", "check", "--store", path)
    return figures


def load(bench: Bench) -> Figures:
    yield from bench.on_each_side("16 writers", partial(under_load, 20, False, readers=0))
    yield from bench.on_each_side("With 4 readers", partial(under_load, 20, False))
    yield from bench.on_each_side("The same, killed midway and restarted", partial(under_load, 20, True))

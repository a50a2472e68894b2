"""Calls from Python into the engine. Machine code is kept on disk, and loading it does not need Numba."""

import ctypes
import hashlib
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import cache, wraps
from inspect import signature, unwrap
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, cast

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from alcs_db.learners.engine.native import Arrays, Function, Variant, kernel

logger = logging.getLogger(__name__)

INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"  # for a debugger, or for coverage
ENTRIES: list[Callable[..., Any]] = []
while_compiling: list[Callable[[], AbstractContextManager[Any]]] = []  # for whoever must not count that time

_C_TYPES: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool, None: ctypes.c_void_p}
_X86_64_V3 = ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_UNREAD = ctypes.c_void_p()  # where Numba would describe an exception


class _Waited(threading.local):
    seconds = 0.0  # for machine code


_waited = _Waited()


def clock() -> float:
    """Seconds that stand still while the engine is compiled, so that a first run's budgets buy as much as any."""
    return time.perf_counter() - _waited.seconds


def _machine() -> tuple[str, Any]:
    """For a class of processors, so that one build serves an image or a cluster."""
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    recent = target.name == "x86-64" and all(map(llvm.get_host_cpu_features().get, _X86_64_V3))
    cpu = "x86-64-v3" if recent else "generic"
    return f"{target.triple} {cpu}", target.create_target_machine(cpu, opt=3, jit=True)


@cache
def _source_digest(own_file: str) -> bytes:
    paths = [Path(own_file), *sorted(Path(__file__).parent.rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def folders() -> list[Path]:
    """Machine code is looked for in each, and written to the first that allows it."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "alcs-db")]
    return [Path(__file__).parent / "__pycache__", user_cache_path("alcs-db")]


def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return folder
    return None


def _keep(path: Path, code: bytes) -> None:
    """Whole or not at all. On a full disk, the run goes on with the code that it has."""
    with suppress(OSError), (scratch := path.with_suffix(".tmp")).open("wb") as file:
        file.write(code)
        file.flush()
        os.fsync(file.fileno())
        scratch.replace(path)


@cache
def _announce(one_word: bool, kept: bool) -> None:
    logger.warning(
        "Compiling the learner%s, which takes a few seconds. This happens %s.",
        "" if one_word else " for more than 64 symbols",
        "once" if kept else "in every run until NUMBA_CACHE_DIR names a folder that can be written",
    )


def _object_file(function: Callable[..., Any], memory: Arrays, machine: Any, name: str) -> bytes:
    for folder in folders():
        with suppress(OSError):
            return (folder / name).read_bytes()
    with ExitStack() as stack:
        for watcher in while_compiling:
            stack.enter_context(watcher())
        if home := writable_folder():
            stack.enter_context(FileLock(home / f"{name}.lock"))  # so that other processes wait, and then read it
            if (home / name).exists():
                return (home / name).read_bytes()
        _announce(memory.variant.one_word, home is not None)
        from alcs_db.learners.engine.lowering import machine_code

        code: bytes = machine_code(function, memory, machine)
        if home:
            _keep(home / name, code)
        return code


def _loaded(function: Callable[..., Any], memory: Arrays) -> Any:
    from llvmlite import binding as llvm

    processors, machine = _machine()
    made_from = _source_digest(unwrap(function).__code__.co_filename), processors, memory.variant
    digest = hashlib.sha256(repr(made_from).encode()).hexdigest()[:20]
    code = _object_file(function, memory, machine, f"{function.__name__}-{digest}.o")
    loader = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    loader.add_object_file(llvm.ObjectFileRef.from_data(code))
    loader.finalize_object()
    declared = signature(function)
    result = ctypes.POINTER(_C_TYPES[declared.return_annotation])
    arguments = [_C_TYPES.get(one.annotation, ctypes.c_void_p) for one in declared.parameters.values()]
    kind = ctypes.CFUNCTYPE(ctypes.c_int, result, ctypes.POINTER(ctypes.c_void_p), *arguments)
    compiled: Any = kind(loader.get_function_address(function.__name__))
    compiled.loader = loader  # which owns the code
    return compiled


def entry(function: Function) -> Function:
    """A kernel that Python calls too, with the memory and then numbers."""
    if INTERPRETED:
        return np.errstate(over="ignore")(function)  # random numbers and hashes wrap around on purpose
    variants: dict[Variant, Any] = {}
    result_type = _C_TYPES[signature(function).return_annotation]

    def load(memory: Arrays) -> Any:
        if memory.variant not in variants:
            stopped_at = clock()
            variants[memory.variant] = _loaded(call, memory)
            _waited.seconds = time.perf_counter() - stopped_at
        return variants[memory.variant]

    @kernel
    @wraps(function)
    def call(memory: Arrays, *numbers: float) -> Any:
        result = result_type()
        if (variants.get(memory.variant) or load(memory))(result, _UNREAD, memory.address, *numbers):
            raise IndexError(f"{function.__name__} went out of an array's bounds")
        return result.value

    vars(call)["load"] = load
    ENTRIES.append(call)
    return cast(Function, call)


def prepare(memory: Arrays, *entries: Any) -> None:
    """Load or compile now, and not at the first call."""
    for one in () if INTERPRETED else entries:
        one.load(memory)

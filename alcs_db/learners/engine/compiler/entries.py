"""Calls from Python into the engine. Machine code is kept on disk, and loading it does not need Numba."""

import ctypes
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import cache, wraps
from inspect import signature, unwrap
from pathlib import Path
from typing import Any, cast

import numpy as np

from alcs_db.learners.engine.compiler import code_cache
from alcs_db.learners.engine.compiler.arrays import BOUNDS_CHECKED, Arrays, Variant
from alcs_db.learners.engine.compiler.kernels import Function, kernel

logger = logging.getLogger(__name__)

INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"  # for a debugger, or for coverage
ENTRIES: list[Callable[..., Any]] = []  # every entry point
# Each of these is entered while machine code is made or waited for, so that a caller can leave that time uncounted.
while_compiling: list[Callable[[], AbstractContextManager[Any]]] = []

_C_TYPES: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool, None: ctypes.c_void_p}
_X86_64_V3_FEATURES = ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_UNREAD = ctypes.c_void_p()  # where Numba would describe an exception


class _Waited(threading.local):
    """How long this thread has waited for machine code."""

    seconds = 0.0


_waited = _Waited()


def clock() -> float:
    """Seconds that stand still while the engine is compiled, so that a first run's budgets buy as much as any."""
    return time.perf_counter() - _waited.seconds


def _machine() -> tuple[str, Any]:
    """A name and an LLVM target for this class of processors. With a class, one build serves an image or a cluster."""
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    recent = target.name == "x86-64" and all(map(llvm.get_host_cpu_features().get, _X86_64_V3_FEATURES))
    cpu = "x86-64-v3" if recent else "generic"
    return f"{target.triple} {cpu}", target.create_target_machine(cpu, opt=3, jit=True)


@cache
def _announce(wide: bool, kept: bool) -> None:
    """Each form of the message is given once in a process."""
    logger.warning(
        "Compiling the learner%s, which takes a few seconds. This happens %s.",
        " for more than 64 symbols" if wide else "",
        "once" if kept else "in every run until NUMBA_CACHE_DIR names a folder that can be written",
    )


def _object_file(function: Callable[..., Any], memory: Arrays, machine: Any, name: str) -> bytes:
    """The machine code that is kept under this name, compiled first if there is none."""
    if code := code_cache.find(name):
        return code
    with ExitStack() as stack:
        for watcher in while_compiling:
            stack.enter_context(watcher())
        folder = code_cache.writable_folder()
        stack.enter_context(code_cache.turn_to_compile(folder, name))
        if code := code_cache.find(name):  # another process was first
            return code
        _announce(wide=not (memory.variant.one_word or BOUNDS_CHECKED), kept=folder is not None)
        from alcs_db.learners.engine.compiler.lowering import machine_code

        compiled: bytes = machine_code(function, memory, machine)
        if folder:
            code_cache.keep(folder / name, compiled)
        return compiled


def _loaded(function: Callable[..., Any], memory: Arrays) -> Any:
    """An entry point's machine code for this memory's variant, as a function of `ctypes`."""
    from llvmlite import binding as llvm

    processors, machine = _machine()
    own_source = Path(unwrap(function).__code__.co_filename).read_bytes()  # an entry can stand outside the engine
    name = code_cache.file_name(function.__name__, own_source, processors, memory.variant)
    code = _object_file(function, memory, machine, name)
    loader = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    loader.add_object_file(llvm.ObjectFileRef.from_data(code))
    loader.finalize_object()
    declared = signature(function)
    result = ctypes.POINTER(_C_TYPES[declared.return_annotation])
    arguments = [_C_TYPES.get(parameter.annotation, ctypes.c_void_p) for parameter in declared.parameters.values()]
    # By Numba's convention a function gives a status, and is told where to write its result and any exception.
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, result, ctypes.POINTER(ctypes.c_void_p), *arguments)
    compiled: Any = prototype(loader.get_function_address(function.__name__))
    compiled.loader = loader  # the code is freed with its loader
    return compiled


def entry(function: Function) -> Function:
    """Mark a kernel that Python calls too. Its arguments are the memory and then numbers."""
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
        compiled = variants.get(memory.variant) or load(memory)
        failed = compiled(result, _UNREAD, memory.address, *numbers)
        if failed:
            raise IndexError(f"{function.__name__} went out of an array's bounds")
        return result.value

    vars(call)["load"] = load
    ENTRIES.append(call)
    return cast(Function, call)


def prepare(memory: Arrays, *entries: Any) -> None:
    """Load or compile now, and not at the first call."""
    if not INTERPRETED:
        for entry_point in entries:
            entry_point.load(memory)

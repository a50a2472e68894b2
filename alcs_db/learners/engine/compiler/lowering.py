"""From the engine's Python to machine code. Numba translates each function, and LLVM optimises them as a whole.

Left to itself, Numba would optimise a function again with each of its callers, and compile mechanisms that are off.
Here a call is typed by the callee's annotations, and the callee is translated only if the call outlives the constants.
"""

from collections.abc import Callable
from functools import cache
from inspect import signature as parameters_of
from inspect import unwrap
from typing import Any, get_args

import numba
import numpy as np
from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils, compiler, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.types.containers import Tuple
from numba.core.types.misc import VarArg
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import infer_getattr, lower_builtin, lower_getattr_generic, models, register_model, type_callable
from numba.np.arrayobj import populate_array

from alcs_db.learners.engine.compiler.arrays import BOUNDS_CHECKED, TABLE_COLUMNS, Arrays
from alcs_db.learners.engine.compiler.kernels import KERNELS, count_ones, trailing_zeros

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, np.uint64: types.uint64, None: types.none}
_called: dict[str, tuple[Callable[..., Any], Any]] = {}  # by symbol: the function, and its signature


class MemoryType(types.Type):
    def __init__(self, memory: Arrays) -> None:
        self.members = {}
        for name, array in memory.arrays().items():
            element = numba.from_dtype(array.dtype)
            self.members[name] = types.Array(element, array.ndim, "C") if array.ndim else element
        mechanisms, self.one_word = memory.variant
        self.uses = None if mechanisms is None else memory.uses.tobytes()
        super().__init__(f"Memory_{'_'.join(mechanisms or ())}_{'narrow' if self.one_word else 'wide'}")


register_model(MemoryType)(models.OpaqueModel)


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = MemoryType

    def generic_resolve(self, memory: MemoryType, name: str) -> Any:
        return memory.members.get(name)


@lower_getattr_generic(MemoryType)  # type: ignore[untyped-decorator]
def _member(context: Any, builder: Any, memory: MemoryType, pointer: Any, name: str) -> Any:
    """`m.rules` builds a view from its row of the table, which LLVM then optimises away."""
    word, member = cgutils.intp_t, memory.members[name]
    if name == "uses" and memory.uses:
        return context.insert_unique_const(builder.module, name, cgutils.make_bytearray(memory.uses))
    table = builder.bitcast(pointer, word.as_pointer())

    def read(column: int) -> Any:
        cell = builder.gep(table, [word(list(memory.members).index(name) * TABLE_COLUMNS + column)])
        value = builder.load(cell)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(member, types.Record):
        return builder.inttoptr(read(0), context.get_value_type(member))
    shape = [read(1 + axis) for axis in range(member.ndim)]
    if memory.one_word and member.dtype == types.uint64:
        shape[-1] = word(1)  # a constant, so that every loop over words folds away
    item_type = context.get_data_type(member.dtype)
    strides = [word(context.get_abi_sizeof(item_type))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(member)(context, builder)
    data = builder.inttoptr(read(0), ir.PointerType(item_type))
    populate_array(view, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return view._getvalue()


def _as_instruction(function: Callable[[Any], int], instruction: Callable[[Any, Any], Any]) -> None:
    type_callable(function)(lambda _: lambda word: types.int64)
    lower_builtin(function, types.uint64)(lambda _, builder, __, words: instruction(builder, words[0]))


_as_instruction(count_ones, lambda builder, word: builder.ctpop(word))
_as_instruction(trailing_zeros, lambda builder, word: builder.cttz(word, cgutils.false_bit))


def _signature(function: Callable[..., Any], given: tuple[Any, ...]) -> Any:
    """Numbers have the annotated type, so that one translation serves all callers. The rest are as given."""
    declared = parameters_of(function)
    parts = get_args(result := declared.return_annotation)
    return (Tuple([_SCALARS[part] for part in parts]) if parts else _SCALARS[result])(
        *(_SCALARS.get(one.annotation, kind) for one, kind in zip(declared.parameters.values(), given, strict=True))
    )


def _symbol(function: Callable[..., Any], signature: Any) -> str:
    symbol = f"{function.__module__}.{function.__name__}{signature.args}"
    _called[symbol] = function, signature
    return symbol


@cache
def _declare(function: Callable[..., Any]) -> None:
    @infer_global(function)
    class Call(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given: tuple[Any, ...], _: Any) -> Any:
            return _signature(function, given)

    @lower_builtin(function, VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, kinds = context.call_conv, (signature.return_type, signature.args)
        symbol = _symbol(function, signature)
        callee = cgutils.get_or_insert_function(builder.module, convention.get_function_type(*kinds), symbol)
        status, result = convention.call_function(builder, callee, *kinds, arguments)
        if BOUNDS_CHECKED:  # nothing else raises
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
        return result


@cache
def _translated(symbol: str) -> Any:
    """One function as an LLVM module, which declares those that it still calls."""
    (function, signature), flags = _called[symbol], compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", KERNELS[function]
    flags.no_rewrites = True
    contexts = cpu_target.typing_context, cpu_target.target_context
    result = compiler.compile_extra(*contexts, unwrap(function), signature.args, signature.return_type, flags, {})
    module = result.library._final_module
    for helper in set(result.library._linking_libraries):  # Numba's own, for such as `max`
        module.link_in(helper._get_module_for_linking(), preserve=True)
    module.get_function(result.fndesc.mangled_name).name = symbol
    passes, builder = llvm.ModulePassManager(), llvm.create_pass_builder(_any_machine(), llvm.PipelineTuningOptions())
    passes.add_strip_dead_prototype_pass()
    passes.run(module, builder)
    return module


@cache
def _any_machine() -> Any:
    return llvm.Target.from_default_triple().create_target_machine()


@global_compiler_lock  # type: ignore[untyped-decorator]
def machine_code(function: Callable[..., Any], memory: Arrays, machine: Any) -> bytes:
    """An object file whose only symbol is the function's name, with Numba's calling convention."""
    for one in KERNELS:
        _declare(one)
    given = (MemoryType(memory), *[None] * (len(parameters_of(function).parameters) - 1))
    root = _symbol(function, _signature(function, given))
    whole = _translated(root).clone()
    while missing := [one.name for one in whole.functions if one.is_declaration and one.name in _called]:
        for symbol in missing:
            whole.link_in(_translated(symbol), preserve=True)
    for one in (*whole.functions, *whole.global_variables):
        if not one.is_declaration and one.name != root:
            one.linkage = "internal"
    whole.get_function(root).name = function.__name__
    tuning = llvm.PipelineTuningOptions(speed_level=3)
    tuning.loop_unrolling = False  # the loops are short, so it only makes compiling slower
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(whole, builder)
    return bytes(machine.emit_object(whole))

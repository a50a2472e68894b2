"""From the engine's Python to machine code. Numba translates each kernel, and LLVM optimises them as a whole.

Left to itself, Numba would optimise a function again with each of its callers, compile mechanisms that are off, and
start from nothing for each combination of them. Here the work has three stages:

1. A kernel is translated by itself, once in a process. A call in it is typed by the callee's annotations, and the
   variant's flags are globals that have no value yet.
2. A copy is given the flags of one variant, which removes the calls of mechanisms that are off. Only the callees that
   are left are translated in turn.
3. The copies are linked into one module, and that is optimised.
"""

import inspect
from collections.abc import Callable
from functools import cache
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
_USES, _ONE_WORD = "variant.uses", "variant.one_word"  # the names of the two globals
_called: dict[str, tuple[Callable[..., Any], Any]] = {}  # by its symbol, each kernel that is called and its signature


class MemoryType(types.Type):
    """Numba's type for the memory, whose value is the address of its table of arrays."""

    def __init__(self, memory: Arrays) -> None:
        self.members: dict[str, Any] = {}
        for name, array in memory.arrays().items():
            element = numba.from_dtype(array.dtype)
            self.members[name] = types.Array(element, array.ndim, "C") if array.ndim else element
        super().__init__(type(memory).__name__)


register_model(MemoryType)(models.OpaqueModel)


@infer_getattr
class _Members(AttributeTemplate):  # type: ignore[misc]
    key = MemoryType

    def generic_resolve(self, memory: MemoryType, name: str) -> Any:
        return memory.members.get(name)


def _global(module: Any, name: str, value_type: Any) -> Any:
    return module.globals.get(name) or ir.GlobalVariable(module, value_type, name)


@lower_getattr_generic(MemoryType)  # type: ignore[untyped-decorator]
def _member(context: Any, builder: Any, memory: MemoryType, address: Any, name: str) -> Any:
    """Translate an attribute such as `m.rules` to a view built from its row of the table. LLVM optimises that away."""
    integer, member = cgutils.intp_t, memory.members[name]
    if name == "uses" and not BOUNDS_CHECKED:
        return _global(builder.module, _USES, ir.ArrayType(cgutils.int8_t, member.size))
    table = builder.bitcast(address, integer.as_pointer())
    row_start = list(memory.members).index(name) * TABLE_COLUMNS

    def read(column: int) -> Any:
        value = builder.load(builder.gep(table, [integer(row_start + column)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(member, types.Record):
        return builder.inttoptr(read(0), context.get_value_type(member))
    shape = [read(1 + axis) for axis in range(member.ndim)]
    if member.dtype == types.uint64:  # where vectors have one word, a constant length folds away every loop over words
        one_word = builder.load(_global(builder.module, _ONE_WORD, cgutils.bool_t))
        shape[-1] = builder.select(one_word, integer(1), shape[-1])
    item_type = context.get_data_type(member.dtype)
    strides = [integer(context.get_abi_sizeof(item_type))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    view = context.make_array(member)(context, builder)
    data = builder.inttoptr(read(0), ir.PointerType(item_type))
    populate_array(view, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return view._getvalue()


def _as_instruction(function: Callable[[Any], int], instruction: Callable[[Any, Any], Any]) -> None:
    """Have each call of a function of one word translated to an instruction of the processor."""
    type_callable(function)(lambda _context: lambda word: types.int64)
    lower_builtin(function, types.uint64)(lambda _context, builder, _signature, words: instruction(builder, words[0]))


_as_instruction(count_ones, lambda builder, word: builder.ctpop(word))
_as_instruction(trailing_zeros, lambda builder, word: builder.cttz(word, cgutils.false_bit))


def _signature(function: Callable[..., Any], given_types: tuple[Any, ...]) -> Any:
    """A kernel's types in a call. A number has its annotated type, so that one translation serves all callers."""
    declared = inspect.signature(function)
    result_parts = get_args(declared.return_annotation)
    result = Tuple([_SCALARS[part] for part in result_parts]) if result_parts else _SCALARS[declared.return_annotation]
    parameters = zip(declared.parameters.values(), given_types, strict=True)
    return result(*(_SCALARS.get(parameter.annotation, given_type) for parameter, given_type in parameters))


def _symbol(function: Callable[..., Any], signature: Any) -> str:
    """The name in LLVM of a kernel with these types. Both are noted under it, in case it must be translated."""
    symbol = f"{function.__module__}.{function.__name__}{signature.args}"
    _called[symbol] = function, signature
    return symbol


@cache
def _declare(function: Callable[..., Any]) -> None:
    """Teach Numba to type and to call a kernel without translating it."""

    @infer_global(function)
    class Call(AbstractTemplate):  # type: ignore[misc]
        def generic(self, given_types: tuple[Any, ...], _keywords: Any) -> Any:
            return _signature(function, given_types)

    @lower_builtin(function, VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, kinds = context.call_conv, (signature.return_type, signature.args)
        symbol = _symbol(function, signature)
        callee = cgutils.get_or_insert_function(builder.module, convention.get_function_type(*kinds), symbol)
        status, result = convention.call_function(builder, callee, *kinds, arguments)
        if BOUNDS_CHECKED:  # nothing but a bounds check raises
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
        return result


@cache
def _translated(symbol: str) -> Any:
    """One kernel as an LLVM module, for any variant. The module only declares the kernels that it calls."""
    function, signature = _called[symbol]
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt = False  # no reference counting
    flags.error_model = "numpy"  # no check for division by zero
    flags.forceinline = KERNELS[function]
    contexts = cpu_target.typing_context, cpu_target.target_context
    plain_function = inspect.unwrap(function)
    result = compiler.compile_extra(*contexts, plain_function, signature.args, signature.return_type, flags, {})
    module = result.library._final_module
    for helper in set(result.library._linking_libraries):  # Numba's own functions, such as `max`
        module.link_in(helper._get_module_for_linking(), preserve=True)
    module.get_function(result.fndesc.mangled_name).name = symbol
    return module


def _flags_of(memory: Arrays) -> Any:
    """An LLVM module that gives the variant's globals their values."""
    module = ir.Module()
    values = {
        _USES: cgutils.make_bytearray(memory.uses.tobytes()),
        _ONE_WORD: cgutils.bool_t(memory.variant.one_word),
    }
    for name, value in values.items():
        flag = ir.GlobalVariable(module, value.type, name)
        flag.initializer, flag.global_constant = value, True
        flag.linkage = "linkonce_odr"  # each kernel brings a copy, and linking keeps one
    return llvm.parse_assembly(str(module))


def _specialised(symbol: str, flags: Any, machine: Any) -> Any:
    """A kernel for one variant, without the code and the declarations that its flags make unreachable."""
    module = _translated(symbol).clone()
    module.link_in(flags, preserve=True)
    passes = llvm.ModulePassManager()
    passes.add_sccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_strip_dead_prototype_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.PipelineTuningOptions()))
    return module


def _missing_kernels(module: Any) -> list[str]:
    return [function.name for function in module.functions if function.is_declaration and function.name in _called]


@global_compiler_lock  # type: ignore[untyped-decorator]
def machine_code(entry: Callable[..., Any], memory: Arrays, machine: Any) -> bytes:
    """An object file whose only symbol is the entry point's name, with Numba's calling convention."""
    for kernel in KERNELS:
        _declare(kernel)
    numbers = len(inspect.signature(entry).parameters) - 1  # which take their types from their annotations
    entry_symbol = _symbol(entry, _signature(entry, (MemoryType(memory), *[None] * numbers)))
    flags = _flags_of(memory)
    whole = _specialised(entry_symbol, flags, machine)
    while missing := _missing_kernels(whole):
        for symbol in missing:
            whole.link_in(_specialised(symbol, flags, machine))
    for definition in (*whole.functions, *whole.global_variables):
        if not definition.is_declaration and definition.name != entry_symbol:
            definition.linkage = "internal"  # so that LLVM may inline it and drop it
    whole.get_function(entry_symbol).name = entry.__name__
    tuning = llvm.PipelineTuningOptions(speed_level=1 if BOUNDS_CHECKED else 3)  # A checked build runs only briefly.
    tuning.loop_unrolling = False  # the loops are short, so it only makes compiling slower
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(whole, builder)
    return bytes(machine.emit_object(whole))

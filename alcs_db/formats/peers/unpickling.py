"""Reading a pickle as plain data. Nothing that it names is imported or called: each becomes a PickledObject."""

import io
import pickletools
import struct
import warnings
from dataclasses import dataclass, field
from typing import Any

from alcs_db.errors import InputError

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_SET": list, "EMPTY_DICT": dict, "EMPTY_TUPLE": tuple}
_NUMPY_FORMATS = {"b1": "?", "i1": "b", "i2": "h", "i4": "i", "i8": "q", "f2": "e", "f4": "f", "f8": "d"}
_NUMPY_FORMATS |= {"u1": "B", "u2": "H", "u4": "I", "u8": "Q"}
_MOST_KEY_PARTS = 9
_PLAIN = (str, bytes, int, float, type(None))


@dataclass(eq=False, repr=False, slots=True)
class PickledObject:
    """A class, a function or an object, as the pickle describes it."""

    name: str  # its own, or that of what made it
    arguments: tuple[Any, ...] = ()
    fields: dict[Any, Any] = field(default_factory=dict)
    items: list[Any] = field(default_factory=list)  # if it is a kind of list
    entries: dict[Any, Any] = field(default_factory=dict)  # if it is a kind of dictionary


def _called(maker: Any, arguments: tuple[Any, ...]) -> Any:
    """What a call stands for. NumPy's numbers and old pickles' bytes are worked out here, by hand."""
    name = maker.name if isinstance(maker, PickledObject) else ""
    match arguments:
        case (str(text), "latin1") if name == "_codecs.encode":
            return text.encode("latin1")
        case (PickledObject(arguments=(str(code), *_)), bytes(raw)) if name.endswith("multiarray.scalar"):
            if code in _NUMPY_FORMATS:
                return struct.unpack(f"<{_NUMPY_FORMATS[code]}", raw)[0]
            if code.startswith("U"):
                return raw.decode("utf-32-le")
        case (_, str(class_name), *_) if name.endswith("._create_type"):  # dill keeps some classes whole
            name = class_name
    return PickledObject(name, arguments)


def _key(key: Any) -> Any:
    """A key that is safe to hash. A deeply nested tuple could take for ever, so only short, flat ones stay as they
    are.
    """
    flat = isinstance(key, _PLAIN) or (
        isinstance(key, tuple) and all(isinstance(part, _PLAIN) for part in key[:_MOST_KEY_PARTS])
    )
    return (key[:_MOST_KEY_PARTS] if isinstance(key, tuple) else key) if flat else PickledObject("key")


class _Machine:
    """The stack machine of the pickle format, which builds plain data in place of the objects that a pickle names."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def _take(self, count: int | None = None) -> list[Any]:
        """The top of the stack: so many, or all since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if start < 0:
            raise IndexError
        taken, self.stack[start:] = self.stack[start:], []
        return taken

    def _extend(self, values: list[Any]) -> None:
        target = self.stack[-1]
        (target.items if isinstance(target, PickledObject) else target).extend(values)

    def _update(self, flat: list[Any]) -> None:
        target = self.stack[-1]
        pairs = zip(map(_key, flat[::2]), flat[1::2], strict=True)
        (target.entries if isinstance(target, PickledObject) else target).update(pairs)

    def _build(self, state: Any) -> None:
        if isinstance(target := self.stack[-1], PickledObject):
            for part in state if isinstance(state, tuple) else [state]:  # a pair is __dict__ and __slots__
                if isinstance(part, dict):
                    target.fields.update(part)
                elif part is not None:
                    target.items.append(part)

    def run(self, operation: str, argument: Any) -> None:
        stack = self.stack
        match operation:
            case "MEMOIZE":
                self.memo[len(self.memo)] = stack[-1]
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self.memo[argument])
            case "BINPUT" | "LONG_BINPUT" | "PUT":
                self.memo[argument] = stack[-1]
            case "MARK":
                self.marks.append(len(stack))
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._take(None if operation == "TUPLE" else int(operation[-1]))))
            case "LIST" | "FROZENSET":
                stack.append(self._take())
            case "APPEND" | "APPENDS" | "ADDITEMS":
                self._extend(self._take(1 if operation == "APPEND" else None))
            case "SETITEM" | "SETITEMS":
                self._update(self._take(2 if operation == "SETITEM" else None))
            case "DICT":
                flat = self._take()
                stack.append({})
                self._update(flat)
            case "BUILD":
                self._build(stack.pop())
            case "REDUCE" | "NEWOBJ" | "NEWOBJ_EX":
                maker, arguments, *_ = self._take(3 if operation == "NEWOBJ_EX" else 2)
                stack.append(_called(maker, arguments if isinstance(arguments, tuple) else ()))
            case "GLOBAL":
                stack.append(PickledObject(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(PickledObject(".".join(self._take(2))))
            case "INST" | "OBJ":
                stack.append(PickledObject("", tuple(self._take())))
            case "BINPERSID" | "READONLY_BUFFER":
                stack[-1] = PickledObject("")
            case "PERSID" | "NEXT_BUFFER" | "EXT1" | "EXT2" | "EXT4":
                stack.append(PickledObject(""))
            case "POP":
                (self.marks if self.marks[-1:] == [len(stack)] else stack).pop()
            case "POP_MARK":
                self._take()
            case "DUP":
                stack.append(stack[-1])
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                stack.append(_EMPTY[operation]() if operation in _EMPTY else _CONSTANTS.get(operation, argument))


def plain_data(content: bytes) -> list[Any]:
    """Each object that was dumped into a pickle or dill file. Sets come back as lists."""
    stream, objects = io.BytesIO(content), []
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes in damaged strings
            while stream.tell() < len(content):
                machine = _Machine()
                for opcode, argument, _ in pickletools.genops(stream):
                    machine.run(opcode.name, argument)
                objects.append(machine.stack[-1])
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError, struct.error):
        raise InputError(f"is not a whole pickle: it breaks off or is damaged near byte {stream.tell():,}.") from None
    return objects

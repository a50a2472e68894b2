"""What every exported module has: a header, the reading of an observation, and copies of the functions it calls."""

import ast
import inspect
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2

from alcs_db.environments import values
from alcs_db.formats.outputs import EXPORTED
from alcs_db.policies.exports.interface import Interface, Source
from alcs_db.rows import cell_text

_MODULES = ("ast", "bisect", "enum", "itertools", "math", "random", "re", "unicodedata")
# A module gets the import of each of these names that it uses.
_IMPORTS = {name: f"import {name}" for name in _MODULES}
_IMPORTS |= {name: f"from typing import {name}" for name in ("Any", "Callable", "NamedTuple", "Sequence")}


def rendered(template: str, **fields: Any) -> str:
    source = files("alcs_db.policies.exports").joinpath(f"{template}.py.jinja").read_text(encoding="utf-8")
    return str(jinja2.Template(source, trim_blocks=True, keep_trailing_newline=True).render(**fields))


def comment(text: str) -> str:
    return f"# {cell_text(text)}"


def _names_in(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def _definitions_of_values() -> dict[str, str]:
    """The source of each function and constant of values.py by its name, in their order there."""
    source = inspect.getsource(values)
    lines = source.splitlines()
    definitions = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.Assign):
            name = node.name if isinstance(node, ast.FunctionDef) else ast.unparse(node.targets[0])
            definitions[name] = "\n".join(lines[node.lineno - 1 : node.end_lineno]) + "\n"
    return definitions


def _copies_for(code: str) -> str:
    """The definitions of values.py that the code needs, directly or through each other."""
    definitions = _definitions_of_values()
    needed = set()
    waiting = _names_in(code)
    while waiting:
        name = waiting.pop()
        if name in definitions and name not in needed:
            needed.add(name)
            waiting |= _names_in(definitions[name])
    copies = [text for name, text in definitions.items() if name in needed]
    return "".join(f"\n\n{text}" if text.startswith("def ") else text for text in copies)


def _reading(source: Source, position: int) -> str:
    """The Python that reads a source's value from the observation."""
    value = source.lookup or f"cells[{position}]"
    if source.reader.decimal_commas:
        value = f"with_point({value})"
    return f"read_named({source.name!r}, {source.reader.read.__name__}, {value})"


def module(about: Sequence[str], interface: Interface, code: str, data: str = "") -> str:
    """The text of a whole module around this `code` and `data`. The sentences `about` it make its header."""
    code += rendered(
        "helpers",
        used=_names_in(code),
        fields=[(source.name, source.column, source.path) for source in interface.sources if not source.lookup],
        readings=[_reading(source, position) for position, source in enumerate(interface.sources)],
        split=interface.split,
        action_count=len(interface.actions),
        part_sizes=interface.part_sizes,
    )
    code += f"\n\n# The rest reads values just as alcs-db does.\n{_copies_for(code)}"
    used = _names_in(code)
    imports = "\n".join(line for name, line in _IMPORTS.items() if name in used)
    # Users' words start on the third line, since the first two can declare an encoding.
    header = "\n".join([comment(EXPORTED), "#", *map(comment, about)])
    parts = [f"{header}\n\nfrom __future__ import annotations\n\n{imports}\n", code, data]
    return "\n\n".join(filter(None, parts))

"""What every exported module has: a header, imports from the standard library, and the helpers that its code calls."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2

from alcs_db.formats.outputs import EXPORTED
from alcs_db.policies.exports.interface import Interface
from alcs_db.rows import cell_text

_IMPORTS = {f"{name}.": f"import {name}" for name in ("bisect", "enum", "itertools", "math", "random")}
_IMPORTS["NamedTuple"] = "from typing import NamedTuple"


def rendered(template: str, **values: Any) -> str:
    source = files("alcs_db.policies.exports").joinpath(f"{template}.py.jinja").read_text(encoding="utf-8")
    return str(jinja2.Template(source, trim_blocks=True, keep_trailing_newline=True).render(**values))


def comment(text: str) -> str:
    return f"# {cell_text(text)}"


def module(about: Sequence[str], interface: Interface, code: str, data: str = "") -> str:
    """Users' words start on the third line, since the first two can declare an encoding."""
    columns = f"COLUMNS = {interface.columns!r}\n\n" if interface.columns else ""
    code += rendered("helpers", code=code, **vars(interface))
    imports = "".join(f"{line}\n" for use, line in _IMPORTS.items() if use in code)
    parts = ["\n".join([comment(EXPORTED), "#", *map(comment, about)]), imports.rstrip(), columns.rstrip()]
    return "\n\n".join(filter(None, parts)) + f"\n\n\n{code}" + f"\n\n{data}" * bool(data)

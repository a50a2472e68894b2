"""Rows as a table for a paper or a page. Their text stays text."""

import re
from collections.abc import Sequence

from alcs_db.rows import Rows

_TEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
_TEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}", "-": "-{}"}
_TEX_SPECIAL = re.compile(r"[\\~^`<>|&%$#_{}\[*]|-(?=-)")
# An underscore between letters is plain already, and so is a sign that could only start a tag or an entity.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|~$]|<(?=[A-Za-z/!?])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def latex(rows: Rows, columns: Sequence[str] = ()) -> str:
    """A tabular for the booktabs package. `columns` are its own specifiers, in place of l and r."""
    header, *body = (
        " & ".join(_TEX_SPECIAL.sub(lambda sign: _TEX.get(sign[0], f"\\{sign[0]}"), text) for text in line) + r" \\"
        for line in rows.texts()
    )
    layout = "".join(columns or ("r" if numeric else "l" for numeric in rows.numeric))
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def markdown(rows: Rows) -> str:
    header, *body = ([_MARKDOWN_SPECIAL.sub(r"\\\g<0>", text) for text in line] for line in rows.texts())
    rule = ["---:" if numeric else "---" for numeric in rows.numeric]
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *body))

"""A maze as people draw it, in any library's alphabet, as rows in ours."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby

from alcs_db.errors import InputError, choices

PATH, WALLS, EXITS = ".", "#2345", "G876"  # each kind of wall and of exit is seen as a symbol of its own
SYMBOLS = {PATH: "0"} | dict(zip(WALLS, "12345", strict=True)) | dict(zip(EXITS, "9876", strict=True))
MAX_CELLS = 10_000
_HEADING_LINES = 2  # a title and a size
_FEW_CHARACTERS = 6

Legend = dict[str, str]  # from a character to path, wall or exit
Lines = list[tuple[int, str]]  # with their numbers


def _legend(path: str, walls: str, exits: str) -> Legend:
    return {path: "path"} | dict.fromkeys(walls, "wall") | dict.fromkeys(exits, "exit")


# A character is certain only within one of these: * is a path among O and F, but often a wall beside a dot.
_ALPHABETS = (
    _legend(".", "#", "GF$"),
    _legend(".", "OQ", "FG"),
    _legend("*", "OQ", "FG"),
    _legend(".", "TQ", "FG"),
    _legend("0", "1", "9"),
    _legend("0", "1", "FG"),
)
_MEANINGS = {"path": "path", "wall": "wall", "obstacle": "wall", "exit": "exit", "food": "exit"}
_SEPARATORS = re.compile(r"""[\s,;|"'\[\]()]""")
_SIZE = re.compile(r"""[\s,;"]*\d{1,3}([\s,;"x]+\d{1,3})?[\s,;"]*""")


def _without_heading(lines: Lines, texts: Sequence[str], stated: Legend) -> Lines:
    """Above a maze may stand a title, and its width and height. A line with most of a row in it is no title."""
    widths = Counter(len(row) for _, row in lines)
    width = max(widths, key=lambda one: (widths[one] > 1, widths[one] * one))
    sizes: list[int] = []
    known = {cell.upper() for legend in (*_ALPHABETS, stated) for cell in legend}
    while len(lines) > 1:
        (number, first), below = lines[0], {cell.upper() for _, row in lines[1:] if len(row) == width for cell in row}
        letters = sum(cell.isalpha() and cell.upper() not in below | known for cell in first)
        runs = [len(list(cells)) for drawn, cells in groupby(first.upper(), below.__contains__) if drawn]
        size = [int(one) for one in re.findall(r"\d+", texts[number - 1])] if _SIZE.fullmatch(texts[number - 1]) else []
        if size and (len(first) != width or len(size) == 2 < width):
            sizes += size
        elif not letters or max(runs, default=0) >= max(3, width // 2 + 1) or len(first) == width > 2 * letters:
            break
        lines = lines[1:]
    if sizes and set(sizes) != {width, len(lines)}:
        raise InputError(f"it gives its size as {' by '.join(map(str, sizes))}, but has {len(lines)} rows of {width}.")
    return lines


def _stated(legend: Mapping[str, object]) -> Legend:
    for cell, meaning in legend.items():
        if len(cell) != 1 or str(meaning).lower() not in _MEANINGS:
            raise InputError(
                f"a maze's arguments say what one character is, as in X=wall, not {cell}={meaning}. "
                f"{choices(_MEANINGS)}"
            )
    return {cell: _MEANINGS[str(meaning).lower()] for cell, meaning in legend.items()}


def _meanings(lines: Lines, stated: Legend) -> Legend:
    cells = Counter(cell for _, row in lines for cell in row if cell not in stated)
    alphabet = max(_ALPHABETS, key=lambda one: sum(cells[cell] for cell in cells if cell.upper() in one))
    if unsure := [cell for cell in cells if cell.upper() not in alphabet]:
        number = next(number for number, row in lines if unsure[0] in row)
        raise InputError(
            f"line {number} has {unsure[0]!r}, and the meaning of {' and '.join(map(repr, unsure[:6]))} is not "
            f"certain. Say whether each is a path, a wall or an exit, as in --env-arg '{unsure[0]}=wall'."
            + " If this is a log, give it a header that names its columns."
            * unsure[0].isdigit()
        )
    return alphabet | stated


def _check_size(lines: Lines, most: int) -> None:
    if sum(len(row) for _, row in lines) > most:
        raise InputError(f"the maze has more than the limit of {MAX_CELLS:,} cells.")


def _in_our_alphabet(lines: Lines, legend: Legend) -> list[str]:
    _check_size(lines, MAX_CELLS)
    rows = [[cell if cell in legend else cell.upper() for cell in row] for _, row in lines]
    for number, row in lines:
        if len(row) != len(rows[0]):
            raise InputError(f"line {number} has {len(row)} cells, but the first row has {len(rows[0])}.")
    drawn, ours = {cell for row in rows for cell in row}, dict.fromkeys(legend, PATH)
    for meaning, kinds in (("path", ""), ("wall", WALLS), ("exit", EXITS)):
        found = [cell for cell in legend if cell in drawn and legend[cell] == meaning]
        if not found and meaning != "wall":
            raise InputError(f"the maze has no {meaning}.")
        if kinds and len(found) > len(kinds):
            raise InputError(f"the maze has more than the limit of {len(kinds)} kinds of {meaning}.")
        ours |= zip(found, kinds, strict=False)
    return ["".join(ours[cell] for cell in row) for row in rows]


def _lines(texts: Sequence[str]) -> Lines:
    lines = [(number, row) for number, text in enumerate(texts, 1) if (row := _SEPARATORS.sub("", text))]
    _check_size(lines, 2 * MAX_CELLS)  # with room for a heading
    if not lines:
        raise InputError("holds no maze. Draw one with # for walls, . for paths and G for exits.")
    return lines


def could_be_maze(text: str) -> bool:
    """Whether a text is drawn mostly in some maze's characters, or is a rectangle of a few others."""
    rows = [row.upper() for line in text.splitlines() if (row := _SEPARATORS.sub("", line))]
    cells = Counter("".join(rows[min(_HEADING_LINES, len(rows) // 2) :]))
    if not cells or sum(cell in "2345678" for cell in cells) > 2:  # So many kinds of digit are numbers.
        return False
    known = sum(count for cell, count in cells.items() if any(cell in alphabet for alphabet in _ALPHABETS))
    is_rectangle = len(rows) > 1 and len(rows[-1]) == len(rows[-2]) and len(cells) <= _FEW_CHARACTERS
    return 2 * known >= cells.total() or is_rectangle


def recorded_grid(text: str) -> list[str]:
    lines, legend = _lines(text.splitlines()), _legend(PATH, WALLS, EXITS)
    return _in_our_alphabet(lines, legend) if set(text) <= {*legend, "\n"} else parse_grid(text, {})


def parse_grid(text: str, legend: Mapping[str, object]) -> list[str]:
    """Blank lines, separators, a title and a size do not count. The `legend` says what some characters mean."""
    texts, stated = text.splitlines(), _stated(legend)
    lines = _without_heading(_lines(texts), texts, stated)
    meanings, blanks = _meanings(lines, stated), [(number, texts[number - 1].strip()) for number, _ in lines]
    has_path = any(meanings.get(cell, meanings.get(cell.upper())) == "path" for _, row in lines for cell in row)
    if not has_path and not _SEPARATORS.search(blanks[0][1] + "".join(row.replace(" ", "") for _, row in blanks)):
        lines, meanings = blanks, meanings | {" ": "path"}  # walls with nothing drawn between them
    return _in_our_alphabet(lines, meanings)


def wraps(grid: Sequence[str]) -> bool:
    """Whether some edge is open."""
    return not set(grid[0] + grid[-1] + "".join(row[0] + row[-1] for row in grid)) <= set(WALLS)

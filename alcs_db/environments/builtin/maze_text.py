"""Reading a maze as people draw it, in any library's characters, into a grid: a list of rows in our characters."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby

from alcs_db.errors import InputError, choices

PATH, WALLS, EXITS = ".", "#2345", "G876"  # each kind of wall and of exit is seen as a symbol of its own
SYMBOLS = {PATH: "0"} | dict(zip(WALLS, "12345", strict=True)) | dict(zip(EXITS, "9876", strict=True))
MAX_CELLS = 10_000
_HEADING_LINES = 2  # a title and a size
_FEW_CHARACTERS = 6  # A rectangle with no more kinds of character than this may be a maze.

Legend = dict[str, str]  # from a character to path, wall or exit
Lines = list[tuple[int, str]]  # each line's number in the file, and its cells


def _legend(path: str, walls: str, exits: str) -> Legend:
    return {path: "path"} | dict.fromkeys(walls, "wall") | dict.fromkeys(exits, "exit")


# The ways in which libraries draw mazes. A character has its meaning only within one of them: * is a path among O and
# F, but often a wall beside a dot.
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
# A line with one or two numbers, such as "5" or "5 x 7".
_SIZE = re.compile(r"""[\s,;"]*\d{1,3}([\s,;"x]+\d{1,3})?[\s,;"]*""")


def _usual_width(lines: Lines) -> int:
    """The width that holds the most cells, among those that several lines share if there are any."""
    counts = Counter(len(row) for _, row in lines)
    return max(counts, key=lambda width: (counts[width] > 1, counts[width] * width))


def _sizes_in(text: str, row: str, width: int) -> list[int]:
    """The numbers in a line that gives the maze's size. Empty if the line could as well be a row of digits."""
    numbers = [int(digits) for digits in re.findall(r"\d+", text)] if _SIZE.fullmatch(text) else []
    return numbers if len(row) != width or (len(numbers) == 2 and width > 2) else []


def _is_title(row: str, below: Lines, width: int, known: set[str]) -> bool:
    """Whether a line has letters that are no cells, and is not just a row with a few mistakes in it."""
    drawn = {cell.upper() for _, other in below if len(other) == width for cell in other}
    strange_letters = sum(cell.isalpha() and cell.upper() not in drawn | known for cell in row)
    runs = [len(list(cells)) for is_drawn, cells in groupby(row.upper(), drawn.__contains__) if is_drawn]
    holds_most_of_a_row = max(runs, default=0) >= max(3, width // 2 + 1)
    has_the_shape_of_a_row = len(row) == width and 2 * strange_letters < width
    return strange_letters > 0 and not holds_most_of_a_row and not has_the_shape_of_a_row


def _without_heading(lines: Lines, texts: Sequence[str], stated: Legend) -> Lines:
    """The lines below any title and size, which is checked. `texts` has all the lines as they were written."""
    width = _usual_width(lines)
    known = {cell.upper() for legend in (*_ALPHABETS, stated) for cell in legend}
    sizes: list[int] = []
    while len(lines) > 1:
        (number, row), *below = lines
        numbers = _sizes_in(texts[number - 1], row, width)
        if not numbers and not _is_title(row, below, width, known):
            break
        sizes += numbers
        lines = below
    if sizes and set(sizes) != {width, len(lines)}:
        raise InputError(f"it gives its size as {' by '.join(map(str, sizes))}, but has {len(lines)} rows of {width}.")
    return lines


def _checked_legend(legend: Mapping[str, object]) -> Legend:
    """What the user says that some characters mean, with obstacle as wall and food as exit."""
    for cell, meaning in legend.items():
        if len(cell) != 1 or str(meaning).lower() not in _MEANINGS:
            raise InputError(
                f"a maze's arguments say what one character is, as in X=wall, not {cell}={meaning}. "
                f"{choices(_MEANINGS)}"
            )
    return {cell: _MEANINGS[str(meaning).lower()] for cell, meaning in legend.items()}


def _meanings(lines: Lines, stated: Legend) -> Legend:
    """The alphabet that explains the most cells, with the `stated` meanings added. It must explain them all."""
    counts = Counter(cell for _, row in lines for cell in row if cell not in stated)
    alphabet = max(_ALPHABETS, key=lambda legend: sum(counts[cell] for cell in counts if cell.upper() in legend))
    if unsure := [cell for cell in counts if cell.upper() not in alphabet]:
        first = unsure[0]
        number = next(number for number, row in lines if first in row)
        advice = " If this is a log, give it a header that names its columns." if first.isdigit() else ""
        raise InputError(
            f"line {number} has {first!r}, and the meaning of {' and '.join(map(repr, unsure[:6]))} is not "
            f"certain. Say whether each is a path, a wall or an exit, as in --env-arg '{first}=wall'.{advice}"
        )
    return alphabet | stated


def _check_size(lines: Lines, most: int) -> None:
    if sum(len(row) for _, row in lines) > most:
        raise InputError(f"the maze has more than the limit of {MAX_CELLS:,} cells.")


def _in_our_alphabet(lines: Lines, legend: Legend) -> list[str]:
    """The grid that the lines draw. It must be a rectangle with a path and an exit."""
    _check_size(lines, MAX_CELLS)
    rows = [[cell if cell in legend else cell.upper() for cell in row] for _, row in lines]
    for number, row in lines:
        if len(row) != len(rows[0]):
            raise InputError(f"line {number} has {len(row)} cells, but the first row has {len(rows[0])}.")
    drawn = {cell for row in rows for cell in row}
    translation = dict.fromkeys(legend, PATH)  # All kinds of path look alike, while walls and exits keep their kinds.
    for meaning, kinds in (("path", ""), ("wall", WALLS), ("exit", EXITS)):
        characters = [cell for cell in legend if cell in drawn and legend[cell] == meaning]
        if not characters and meaning != "wall":
            raise InputError(f"the maze has no {meaning}.")
        if kinds and len(characters) > len(kinds):
            raise InputError(f"the maze has more than the limit of {len(kinds)} kinds of {meaning}.")
        translation |= zip(characters, kinds, strict=False)
    return ["".join(translation[cell] for cell in row) for row in rows]


def _lines(texts: Sequence[str]) -> Lines:
    """The lines that hold any cells, without their separators."""
    lines = [(number, row) for number, text in enumerate(texts, 1) if (row := _SEPARATORS.sub("", text))]
    _check_size(lines, 2 * MAX_CELLS)  # with room for a heading
    if not lines:
        raise InputError("holds no maze. Draw one with # for walls, . for paths and G for exits.")
    return lines


def could_be_maze(text: str) -> bool:
    """Whether a text is drawn mostly in some maze's characters, or is a rectangle of a few others."""
    rows = [row.upper() for line in text.splitlines() if (row := _SEPARATORS.sub("", line))]
    cells = Counter("".join(rows[min(_HEADING_LINES, len(rows) // 2) :]))
    is_table_of_numbers = sum(cell in "2345678" for cell in cells) > 2
    if not cells or is_table_of_numbers:
        return False
    known = sum(count for cell, count in cells.items() if any(cell in alphabet for alphabet in _ALPHABETS))
    is_rectangle = len(rows) > 1 and len(rows[-1]) == len(rows[-2]) and len(cells) <= _FEW_CHARACTERS
    return 2 * known >= cells.total() or is_rectangle


def recorded_grid(text: str) -> list[str]:
    """The grid of a record or a shipped maze. It is in our characters, unless another program wrote the record."""
    lines, legend = _lines(text.splitlines()), _legend(PATH, WALLS, EXITS)
    return _in_our_alphabet(lines, legend) if set(text) <= {*legend, "\n"} else parse_grid(text, {})


def parse_grid(text: str, legend: Mapping[str, object]) -> list[str]:
    """The grid of a user's drawing. The `legend` says what some of its characters mean.

    Blank lines, separators, a title and a size are left out. Where no path is drawn, the spaces are the paths.
    """
    texts, stated = text.splitlines(), _checked_legend(legend)
    lines = _without_heading(_lines(texts), texts, stated)
    meanings = _meanings(lines, stated)
    has_path = any(meanings.get(cell, meanings.get(cell.upper())) == "path" for _, row in lines for cell in row)
    with_spaces = [(number, texts[number - 1].strip()) for number, _ in lines]
    # A space in the top row, which is all wall, stands between cells. In the other rows it may be a path.
    top_row = with_spaces[0][1]
    has_separators = _SEPARATORS.search(top_row + "".join(row.replace(" ", "") for _, row in with_spaces))
    if has_path or has_separators:
        return _in_our_alphabet(lines, meanings)
    return _in_our_alphabet(with_spaces, meanings | {" ": "path"})


def wraps(grid: Sequence[str]) -> bool:
    """Whether some edge has no wall, so that a move across it comes in at the other side."""
    return not set(grid[0] + grid[-1] + "".join(row[0] + row[-1] for row in grid)) <= set(WALLS)

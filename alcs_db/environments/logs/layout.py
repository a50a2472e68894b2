"""Which of a log's columns holds what: as the user says, and otherwise by their headers."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.environments.logs.roles import (
    BOOKKEEPING,
    ROW_NUMBERS,
    STEP_COUNTERS,
    USUAL_HEADERS,
    column_for,
    named_by_user,
)
from alcs_db.environments.logs.table import LogTable, as_text, plain_name, plain_names
from alcs_db.errors import InputError, abridged, unknown
from alcs_db.rules.environment_spec import LogReading

_ROLES_BESIDE_STATES = [role for role in USUAL_HEADERS if role not in ("state", "next_state")]

# A pair is an attribute's column and that of its next value, such as x and next_x, new_x, x_next or x'.
_NEXT = re.compile(r"(?:next|new)_?(.+)|(.+?)(?:_next|_prime|')")
# Pairs such as x_t and x_t1, x_before and x_after, or prev_x and x are looked for only where those above are lacking.
_LOOSELY_NEXT = re.compile(r"(.+?)_?(?:next|new|after|prime|tp1|t1|t\+1)((?:_?\d+|\[\d+\])?)")
_LOOSELY_PRESENT = ("", "_t", "_before", "_t0")
_PREVIOUS = re.compile(r"(?:prev|previous|old)_?(.+)")

_PART_OF_STATE = re.compile(r"(state|obs|observation|s)(_|\.|\[|\d)")  # such as obs_0 or state.x
# Columns that may tell one patient, user or run from another, and so one episode from another.
_WHO = "patient|subject|participant|user|customer|student|session|run|seed|worker"
_IDENTIFIER = re.compile(rf"(.*_)?id|.*(stay|subj|case)id|({_WHO})(_?(id|no))?")
_MOST_COLUMNS_SHOWN = 12


@dataclass(frozen=True)
class Layout:
    """The column that holds each part of a step. Columns go by their plain names."""

    roles: dict[str, str]  # the column of the action, the reward, and whichever others of a step the log has
    attributes: dict[str, str | None]  # the columns of the state in the file's order, each with that of its next value
    left_out: list[str]  # the columns that have no use, of which the user is told

    @property
    def has_next_columns(self) -> bool:
        return any(self.attributes.values())


def _check_named_columns(table: LogTable, reading: LogReading) -> None:
    """Refuse a role or a column in --columns that does not exist, and a column that is given two roles."""
    for role, header in reading.columns.items():
        if plain_name(role) not in USUAL_HEADERS and plain_name(role).removeprefix("next_") not in table.columns:
            raise unknown("role for a column named", role, USUAL_HEADERS)
        if plain_name(header) not in table.columns:
            raise unknown("column", header, table.headers.values())
    named = list(map(plain_name, reading.columns.values()))
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"the column {twice[0]} cannot have two roles.")


def _pairs_by_name(names: Collection[str]) -> dict[str, str]:
    """The column of next values for each column that has one, as x has next_x."""
    candidates = [(match[1] or match[2], name) for name in names if (match := _NEXT.fullmatch(name))]
    return {column: following for column, following in candidates if column in names}


def _loose_pairs(names: Collection[str], reading: LogReading) -> dict[str, str]:
    """Pairs with less certain names, such as s and sp, x_t and x_t1, or prev_x and x."""
    state, following = (column_for(role, names, reading) for role in ("state", "next_state"))
    if state and following:
        return {state: following}
    matches = [match for name in names if (match := _LOOSELY_NEXT.fullmatch(name))]
    candidates = [(match[1] + mark + match[2], match[0]) for match in matches for mark in _LOOSELY_PRESENT]
    candidates += [(name, match[1]) for name in names if (match := _PREVIOUS.fullmatch(name))]
    return {column: following for column, following in candidates if column in names and following in names}


def _pairs_of_user(names: Collection[str], reading: LogReading) -> dict[str, str]:
    """The pairs that the user has made, as with --columns next_x=COLUMN."""
    pairs = {}
    for role, header in reading.columns.items():
        if plain_name(role).startswith("next_"):
            column = plain_name(role).removeprefix("next_")
            if column == "state":
                column = column_for("state", names, reading) or column
            pairs[column] = plain_name(header)
    return pairs


def _column_of_role(role: str, free: Collection[str], paired: Collection[str], reading: LogReading) -> str | None:
    """The column that has a role. Unless the user has named it, it is among the `free` ones.

    A column that is `paired` with a next value is an attribute, although it may be called r or time. It takes a role
    only if it has the role's own name, or if the log would otherwise lack an action or a reward.
    """
    if chosen := named_by_user(role, reading):
        return chosen
    if role in free and role != "step":
        return role
    if unpaired := column_for(role, [name for name in free if name not in paired], reading):
        return unpaired
    return column_for(role, free, reading) if role in ("action", "reward") else None


def _roles(free: Collection[str], paired: Collection[str], reading: LogReading) -> dict[str, str]:
    """The column of each role that the log has, apart from the state and the next state."""
    columns = {role: _column_of_role(role, free, paired, reading) for role in _ROLES_BESIDE_STATES}
    return {role: column for role, column in columns.items() if column}


def _state_without_next(others: list[str], reading: LogReading) -> list[str]:
    """The column that is called the state, or those that are called its parts, or else all that may be attributes."""
    if state := column_for("state", others, reading):
        return [state]
    if parts := [name for name in others if _PART_OF_STATE.match(name)]:
        return parts
    return [name for name in others if name not in STEP_COUNTERS and not BOOKKEEPING.match(name)]


def _incomplete(table: LogTable, what: str, remedy: str) -> InputError:
    """The error for a log that lacks a part of a step. It lists the columns that the log has."""
    headers = abridged(list(table.headers.values()), _MOST_COLUMNS_SHOWN)
    return InputError(
        f"has {what}. Its columns are {headers}, and a log needs a state, an action and a reward. {remedy}"
    )


def _joined(table: LogTable, names: Sequence[str]) -> pa.ChunkedArray:
    """A column of text with the cells of several columns side by side."""
    return pc.binary_join_element_wise(*(as_text(table.columns[name]) for name in names), " ")


def _check_episodes_are_told_apart(table: LogTable, layout: Layout, kept: Collection[str]) -> None:
    """Refuse a log without next states in which a column such as patient_id may be what tells episodes apart.

    Each row leads to the next of its episode there, so nothing would show that it leads to another patient's.
    """
    episode = layout.roles.get("episode")
    for name in filter(_IDENTIFIER.fullmatch, [*layout.attributes, *layout.left_out]):
        if name in kept:
            continue
        remedy = f"--columns episode={name}"
        if episode:
            adds_nothing = len(_joined(table, [episode]).unique()) == len(_joined(table, [episode, name]).unique())
            numbers_the_rows = len(table.columns[name].unique()) == table.row_count
            if adds_nothing or numbers_the_rows or "step" in layout.roles:
                continue
            remedy += f", or episode={name}+{episode} if it takes both"
        raise InputError(
            f"has no next state, so each row leads to the next of its episode, and {name} may be what tells "
            f"episodes apart. Give {remedy}, or else --ignore {name}."
        )


def _add_joined_episodes(table: LogTable, reading: LogReading) -> None:
    """Make one column of those that the user says tell episodes apart together, as in episode=run+episode."""
    name = named_by_user("episode", reading) or ""
    if name not in table.columns and set(parts := name.split("+")) <= table.columns.keys():
        table.columns[name], table.headers[name] = _joined(table, parts), name
        for part in parts:
            del table.columns[part]


def _check_next_columns_are_paired(table: LogTable, layout: Layout) -> None:
    """Refuse a column such as next_x where there is no x."""
    unpaired = [*layout.left_out, *(name for name, following in layout.attributes.items() if not following)]
    for name in unpaired:
        partner = name.removeprefix("next_")
        if name.startswith("next_") and partner not in table.columns:
            pairing = "state=COLUMN" if name in USUAL_HEADERS["next_state"] else f"next_COLUMN={name}"
            remedy = f"Pair them with --columns {pairing}, or --ignore it."
            raise _incomplete(table, f"the column {name}, but none named {partner}", remedy)


def _check_complete(table: LogTable, layout: Layout, reading: LogReading) -> None:
    """Refuse a layout that lacks a part of a step, or that leaves in doubt where a step leads."""
    if missing := [role for role in ("action", "reward") if role not in layout.roles]:
        example = ",".join(f"{role}=COLUMN" for role in missing)
        remedy = f"Say which it is with --columns {example}."
        raise _incomplete(table, f"no column named {' or '.join(missing)}", remedy)
    if not reading.keep:
        _check_next_columns_are_paired(table, layout)
    if not layout.attributes or not layout.attributes.keys() <= table.columns.keys():
        raise _incomplete(table, "no column for the state", "Say which it is with --columns state=COLUMN.")
    if not (layout.has_next_columns or named_by_user("episode", reading)):
        _check_episodes_are_told_apart(table, layout, plain_names(reading.keep))


def _state_columns(table: LogTable, candidates: list[str], reading: LogReading) -> dict[str, str | None]:
    """Those of the `candidates` that make up the state, each with the column of its next value if it has one."""
    state = named_by_user("state", reading)
    pairs = _pairs_by_name(candidates) | _pairs_of_user(candidates, reading)
    if not pairs or (state and state not in pairs):
        pairs |= _loose_pairs(candidates, reading)
    chosen = {state} if state else set(pairs or _state_without_next(candidates, reading))
    if kept := plain_names(reading.keep):
        # A name that is no column's is that of an attribute within the usual columns, so those are read too.
        chosen = kept if kept <= table.columns.keys() else kept | chosen
    return {name: pairs.get(name) for name in candidates if name in chosen}


def layout_of(table: LogTable, reading: LogReading) -> Layout:
    """Give each column its part in a step. Refuses a table in which a part is lacking or in doubt."""
    _add_joined_episodes(table, reading)
    _check_named_columns(table, reading)
    kept, ignored, named = plain_names(reading.keep), plain_names(reading.ignore), plain_names(reading.columns.values())
    spoken_for = kept | named
    pairs = _pairs_by_name(table.columns)
    ignored |= {pairs[name] for name in ignored if name in pairs}
    names = [name for name in table.columns if name not in ignored or name in named]
    roles = _roles([name for name in names if name not in spoken_for], {*pairs, *pairs.values()}, reading)

    # The state is among the columns that have no other role and do not merely number the rows.
    others = [name for name in names if name in kept or name not in roles.values()]
    candidates = [name for name in others if name in spoken_for or name in pairs or not ROW_NUMBERS.match(name)]
    attributes = _state_columns(table, candidates, reading)

    used = {*attributes, *attributes.values(), *STEP_COUNTERS}
    layout = Layout(roles, attributes, left_out=[name for name in candidates if name not in used])
    _check_complete(table, layout, reading)
    return layout


def described(layout: Layout, headers: Mapping[str, str]) -> list[str]:
    """What the user should be told of a layout, as parts of a sentence: the roles whose columns have other names."""
    roles = dict(layout.roles)
    if len(layout.attributes) == 1 and (following := next(iter(layout.attributes.values()))):
        roles = {"state": next(iter(layout.attributes)), "next_state": following} | roles
    renamed = [f"{role}={headers[name]}" for role, name in roles.items() if name != role]
    parts = [", ".join(renamed)] if renamed else []
    if not layout.has_next_columns:
        parts.append("the next state is the next row's")
    return parts

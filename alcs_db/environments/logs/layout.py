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
from alcs_db.environments.logs.table import LogTable, as_text, plain_name
from alcs_db.errors import InputError, abridged, unknown
from alcs_db.rules.environment_spec import LogReading

_OF_A_STEP = [role for role in USUAL_HEADERS if role not in ("state", "next_state")]
_NEXT = re.compile(r"(?:next|new)_?(.+)|(.+?)(?:_next|_prime|')")
# These are tried only in a log that has no pair of the kinds above.
_LOOSELY_NEXT = re.compile(r"(.+?)_?(?:next|new|after|prime|tp1|t1|t\+1)((?:_?\d+|\[\d+\])?)")
_LOOSELY_PRESENT = ("", "_t", "_before", "_t0")
_PREVIOUS = re.compile(r"(?:prev|previous|old)_?(.+)")
_PART_OF_STATE = re.compile(r"(state|obs|observation|s)(_|\.|\[|\d)")
_WHO = "patient|subject|participant|user|customer|student|session|run|seed|worker"
_NAMES_SOMEONE = re.compile(rf"(.*_)?id|.*(stay|subj|case)id|({_WHO})(_?(id|no))?")
_MOST_LISTED = 12


@dataclass(frozen=True)
class Layout:
    """All by plain names."""

    roles: dict[str, str]  # the column of the action, the reward, and whichever others of a step the log has
    attributes: dict[str, str | None]  # the columns of the state in the file's order, each with that of its next value
    left_out: list[str]

    @property
    def has_next_columns(self) -> bool:
        return any(self.attributes.values())


def _check_named_columns(table: LogTable, reading: LogReading) -> None:
    for role, header in reading.columns.items():
        if plain_name(role) not in USUAL_HEADERS and plain_name(role).removeprefix("next_") not in table.columns:
            raise unknown("role for a column named", role, USUAL_HEADERS)
        if plain_name(header) not in table.columns:
            raise unknown("column", header, table.headers.values())
    given = list(map(plain_name, reading.columns.values()))
    if twice := [name for name in given if given.count(name) > 1]:
        raise InputError(f"the column {twice[0]} cannot have two roles.")


def _pairs_by_name(names: Collection[str]) -> dict[str, str]:
    """The column that follows each attribute's, as next_x follows x."""
    found = [(match[1] or match[2], name) for name in names if (match := _NEXT.fullmatch(name))]
    return {own: following for own, following in found if own in names}


def _loose_pairs(names: Collection[str], reading: LogReading) -> dict[str, str]:
    """Such as s and sp, x_t and x_t1, or prev_x and x."""
    state, following = (column_for(role, names, reading) for role in ("state", "next_state"))
    if state and following:
        return {state: following}
    matches = [match for name in names if (match := _LOOSELY_NEXT.fullmatch(name))]
    found = [(match[1] + mark + match[2], match[0]) for match in matches for mark in _LOOSELY_PRESENT]
    found += [(name, match[1]) for name in names if (match := _PREVIOUS.fullmatch(name))]
    return {own: following for own, following in found if own in names and following in names}


def _pairs_of_user(names: Collection[str], reading: LogReading) -> dict[str, str]:
    pairs = {}
    for role, header in reading.columns.items():
        if (own := plain_name(role).removeprefix("next_")) != plain_name(role):
            pairs[(column_for(own, names, reading) if own == "state" else own) or own] = plain_name(header)
    return pairs


def _roles(free: Collection[str], paired: Collection[str], reading: LogReading) -> dict[str, str]:
    """A column that has a next value is an attribute whatever it is called, unless nothing else could be the action."""
    roles, unpaired = {}, [name for name in free if name not in paired]
    for role in _OF_A_STEP:
        found = named_by_user(role, reading) or (role if role in free and role != "step" else None)
        found = found or column_for(role, unpaired, reading)
        if found := found or (column_for(role, free, reading) if role in ("action", "reward") else None):
            roles[role] = found
    return roles


def _state_without_next(others: list[str], reading: LogReading) -> list[str]:
    """The column that is called the state, or those that are called its parts, or else all that may be attributes."""
    if state := column_for("state", others, reading):
        return [state]
    if parts := [name for name in others if _PART_OF_STATE.match(name)]:
        return parts
    return [name for name in others if name not in STEP_COUNTERS and not BOOKKEEPING.match(name)]


def _lacking(table: LogTable, what: str, remedy: str) -> InputError:
    found = abridged(list(table.headers.values()), _MOST_LISTED)
    return InputError(f"has {what}. Its columns are {found}, and a log needs a state, an action and a reward. {remedy}")


def _joined(table: LogTable, names: Sequence[str]) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*(as_text(table.columns[name]) for name in names), " ")


def _check_episodes_are_told_apart(table: LogTable, layout: Layout, kept: Collection[str]) -> None:
    """Without next states, nothing would show that a row leads to another patient's, or into another run."""
    episode = layout.roles.get("episode")
    for name in filter(_NAMES_SOMEONE.fullmatch, [*layout.attributes, *layout.left_out]):
        if name in kept:
            continue
        remedy = f"--columns episode={name}"
        if episode:
            count, with_name = (len(_joined(table, names).unique()) for names in ([episode], [episode, name]))
            if count == with_name or "step" in layout.roles or len(table.columns[name].unique()) == len(table.numbers):
                continue
            remedy += f", or episode={name}+{episode} if it takes both"
        raise InputError(
            f"has no next state, so each row leads to the next of its episode, and {name} may be what tells "
            f"episodes apart. Give {remedy}, or else --ignore {name}."
        )


def _add_joined_episodes(table: LogTable, reading: LogReading) -> None:
    """The user can name several columns that tell episodes apart together, as in episode=run+episode."""
    name = named_by_user("episode", reading) or ""
    if name not in table.columns and set(parts := name.split("+")) <= table.columns.keys():
        table.columns[name], table.headers[name] = _joined(table, parts), name
        for part in parts:
            del table.columns[part]


def _check_complete(table: LogTable, layout: Layout, reading: LogReading) -> None:
    if missing := [role for role in ("action", "reward") if role not in layout.roles]:
        example = ",".join(f"{role}=COLUMN" for role in missing)
        raise _lacking(table, f"no column named {' or '.join(missing)}", f"Say which it is with --columns {example}.")
    unpaired = [*layout.left_out, *(name for name, following in layout.attributes.items() if not following)]
    for name in (name for name in unpaired if name.startswith("next_") and not reading.keep):
        if (own := name.removeprefix("next_")) not in table.columns:
            role = "state" if name in USUAL_HEADERS["next_state"] else "next_COLUMN"
            remedy = f"--columns {role}=COLUMN" if role == "state" else f"--columns {role}={name}"
            raise _lacking(
                table, f"the column {name}, but none named {own}", f"Pair them with {remedy}, or --ignore it."
            )
    if not layout.attributes or not layout.attributes.keys() <= table.columns.keys():
        raise _lacking(table, "no column for the state", "Say which it is with --columns state=COLUMN.")
    if not (layout.has_next_columns or named_by_user("episode", reading)):
        _check_episodes_are_told_apart(table, layout, set(map(plain_name, reading.keep)))


def layout_of(table: LogTable, reading: LogReading) -> Layout:
    _add_joined_episodes(table, reading)
    _check_named_columns(table, reading)
    kept, ignored, given = (
        set(map(plain_name, names)) for names in (reading.keep, reading.ignore, reading.columns.values())
    )
    pairs = _pairs_by_name(table.columns)
    ignored |= {pairs[name] for name in ignored if name in pairs}
    names = [name for name in table.columns if name not in ignored or name in given]
    roles = _roles([name for name in names if name not in kept | given], {*pairs, *pairs.values()}, reading)

    # The state is among the columns that have no other role and do not merely number the rows.
    others = [name for name in names if name in kept or name not in roles.values()]
    others = [name for name in others if name in kept | given or name in pairs or not ROW_NUMBERS.match(name)]
    pairs = _pairs_by_name(others) | _pairs_of_user(others, reading)
    state = named_by_user("state", reading)
    pairs |= _loose_pairs(others, reading) if not pairs or (state and state not in pairs) else {}
    chosen = [state] if state else list(pairs) or _state_without_next(others, reading)
    if kept:  # A name that is no column's is that of an attribute within the usual ones.
        chosen = [*kept, *(chosen if kept - table.columns.keys() else ())]
    attributes = {name: pairs.get(name) for name in others if name in chosen}

    used = {*attributes, *attributes.values(), *STEP_COUNTERS}
    layout = Layout(roles, attributes, [name for name in others if name not in used])
    _check_complete(table, layout, reading)
    return layout


def described(layout: Layout, headers: Mapping[str, str]) -> list[str]:
    """What a reader could not take for granted, as parts of a sentence."""
    roles = dict(layout.roles)
    if len(layout.attributes) == 1 and (following := next(iter(layout.attributes.values()))):
        roles = {"state": next(iter(layout.attributes)), "next_state": following} | roles
    renamed = [f"{role}={headers[name]}" for role, name in roles.items() if name != role]
    parts = [", ".join(renamed)] if renamed else []
    if not layout.has_next_columns:
        parts.append("the next state is the next row's")
    return parts

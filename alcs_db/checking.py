"""Pydantic validation whose failures read as one sentence."""

from collections.abc import Collection
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from alcs_db.errors import InputError, choices, unknown

STRICT_KEYS = ConfigDict(extra="forbid", allow_inf_nan=False)


def explain(
    error: ValidationError, known_keys: Collection[str], noun: str = "key", top_keys: Collection[str] = ()
) -> str:
    """The first problem, with where it lies. A mistyped key comes first, since it makes another seem to be missing."""
    problem = min(error.errors(), key=lambda candidate: candidate["type"] != "extra_forbidden")
    path = [part for part in problem["loc"] if isinstance(part, int) or not part.startswith("<")]
    if problem["type"] == "extra_forbidden":
        key, advice = str(path.pop()), choices(top_keys) if top_keys and not path else ""
        if key in known_keys:
            message = f"The {noun} {key!r} does not belong here{'' if path else ', but in a table'}. {advice}".rstrip()
        else:
            message = str(unknown(noun, key, known_keys, advice))
    elif problem["type"] == "missing":
        message = f"{path.pop()} is missing."
    elif problem["type"] == "value_error":
        message = f"{problem['ctx']['error']}."
    else:
        message = f"{problem['msg'].replace('Input should', 'should')}, not {repr(problem['input'])[:60]}."
    location = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
    return f"{location}: {message}" if location else message


class Checked(BaseModel):
    """An immutable group of settings that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(**STRICT_KEYS, frozen=True)

    @classmethod
    def checked(cls, values: Any, noun: str = "key") -> Self:
        """The settings in a mapping of `values`. An error calls one of its keys by the `noun`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            schema = cls.model_json_schema()
            groups = [schema, *schema.get("$defs", {}).values()]
            keys = [key for group in groups for key in group.get("properties", ())]
            raise InputError(explain(error, keys, noun, schema["properties"])) from None

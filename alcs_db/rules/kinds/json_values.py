"""The types of the values in the JSON form."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from alcs_db.rules import limits


def _whole(value: Any) -> Any:
    """Some programs write every number as a float, so 3.0 is taken for 3."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Symbol = Annotated[str, Field(min_length=1)]
Count = Annotated[int, Field(strict=True, ge=0, le=limits.MAX_COUNT), BeforeValidator(_whole)]
Number = Annotated[float, Field(strict=True, ge=-limits.MAX_REWARD, le=limits.MAX_REWARD)]
Chance = Annotated[float, Field(strict=True, ge=0, le=1)]
Action = Annotated[Count, Field(lt=limits.MAX_ACTIONS)]
RuleNumber = Annotated[Count, Field(lt=limits.MAX_RULE_NO)]

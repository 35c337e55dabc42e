"""The base class of every configuration block that users write."""

from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import PPCLError


class ConfigModel(BaseModel):
    """An immutable model that rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse_block(cls, value: object, *parent_keys: str) -> Self:
        """Validate `value`, the block under `parent_keys` in the recipe. Raise `PPCLError` if it is invalid."""
        try:
            return cls.model_validate({} if value is None else value)
        except ValidationError as error:
            raise PPCLError(describe_validation_error(error, *parent_keys)) from None


def describe_validation_error(error: ValidationError, *parent_keys: str) -> str:
    """Return one line per validation error, each prefixed with its dotted key."""
    lines = []
    for details in error.errors():
        cause = details["msg"].removeprefix("Value error, ").removesuffix(".")
        if details["type"] == "extra_forbidden":
            cause = "there is no such key. Check its spelling against docs/recipes.md"
        lines.append(f"{'.'.join(map(str, [*parent_keys, *details['loc']])) or 'recipe'}: {cause}.")
    return "\n".join(lines)

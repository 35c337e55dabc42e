"""The options that readers take."""

from pydantic import Field, field_validator

from axolotl_ppcl.utils.config_model import ConfigModel

from .columns import FIELD_ALIASES


class ReaderOptions(ConfigModel):
    """How to read a data source. The fields are keys of a recipe's data set and keywords of `read_examples`."""

    # None for a file that must be UTF-8, because the command has no option for its encoding.
    encoding: str | None = "utf-8"
    # Maps the fields of `FIELD_ALIASES` to the data's column names.
    columns: dict[str, str] = Field(default={})
    # A Hugging Face data set's configuration and revision.
    name: str | None = None
    revision: str | None = None

    @field_validator("columns", mode="before")
    @classmethod
    def _check_columns(cls, columns: object) -> object:
        if isinstance(columns, dict) and (unknown_fields := columns.keys() - FIELD_ALIASES.keys()):
            raise ValueError(f"there is no field {unknown_fields.pop()!r}. Use one of: {', '.join(FIELD_ALIASES)}")
        return {} if columns is None else columns


READER_OPTION_NAMES = tuple(ReaderOptions.model_fields)

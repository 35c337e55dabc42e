"""The base of every versioned JSON file that users store."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from .atomic import write_text
from .errors import PPCLError
from .parsing import load_json
from .text_files import read_text


class StoredFile(BaseModel):
    """The schema of a file's current format version.

    Field names are the file's keys, so they never change. Runtime classes convert to and from a schema, and are
    free to rename their own fields.
    """

    model_config = ConfigDict(frozen=True)

    FORMAT_VERSION: ClassVar[int]
    # The next step that an error names when the file is invalid.
    RECOVERY_ADVICE: ClassVar[str]
    JSON_INDENT: ClassVar[int | None] = None

    @classmethod
    def migrate(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        """Return `content`, which has format version `version`, in the current format."""
        return content

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file of any released format version. Raise `PPCLError` if it is invalid, or from a later release."""
        text = read_text(path)
        try:
            match load_json(text):
                case {"format_version": version} as content if version in range(1, cls.FORMAT_VERSION + 1):
                    return cls.model_validate(cls.migrate(content, version))
                case {"format_version": version}:
                    raise PPCLError(f"{path}: format version {version!r:.40} is unknown. Upgrade axolotl-ppcl.")
            cause = "it has no format_version"
        except ValidationError as error:
            first_error = error.errors()[0]
            cause = f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}"
        except json.JSONDecodeError as error:
            cause = f"line {error.lineno}: {error.msg}"
        raise PPCLError(f"{path}: this file is damaged ({cause}). {cls.RECOVERY_ADVICE}")

    def to_json(self) -> dict[str, Any]:
        """The file's content. A field that was never set is left out."""
        return {"format_version": self.FORMAT_VERSION, **self.model_dump(mode="json", exclude_unset=True)}

    def save(self, path: Path) -> None:
        write_text(path, json.dumps(self.to_json(), ensure_ascii=False, indent=self.JSON_INDENT) + "\n")

"""The schema of `ppcl.json`. Field names are the file's keys, so they never change."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt, field_validator

from axolotl_ppcl.prompt_strategies.text_form import LetterCase, MarkPosition
from axolotl_ppcl.prompt_strategies.unicode import check_variants
from axolotl_ppcl.utils.stored_file import StoredFile

from .slot_resolution import StoredSlotValues

type _Temperature = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]


class _StoredObject(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class StoredLabels(_StoredObject):
    intents: tuple[str, ...]
    slots: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()


class StoredChatFrame(_StoredObject):
    before: str
    after: str
    end: str
    # Absent in format version 2.
    template_kwargs: dict[str, Any] = {}


class StoredTextForm(_StoredObject):
    case: LetterCase = "mixed"
    first_letter_case: LetterCase = "mixed"
    dotless_i: bool = False
    marks: dict[MarkPosition, str] = {}
    emoji: bool = False
    preferred_variants: Annotated[str, AfterValidator(check_variants)] = ""


class StoredVocabulary(_StoredObject):
    size: StrictInt
    sha256: str


class StoredBaseModel(_StoredObject):
    name: str
    revision: str | None
    config: dict[str, Any]


class StoredCalibration(_StoredObject):
    intent_temperature: _Temperature = 1.0
    slot_temperature: _Temperature = 1.0
    threshold: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.0
    # These two are absent before format version 4.
    in_scope_threshold: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.0
    out_of_scope_intent: str | None = None


class ManifestFile(StoredFile):
    """The content of `ppcl.json`. `ModelManifest` and the classes of its fields document the values."""

    # A config or a template argument may be infinite, which pydantic would write as null.
    model_config = ConfigDict(ser_json_inf_nan="constants")

    FORMAT_VERSION: ClassVar[int] = 4
    RECOVERY_ADVICE: ClassVar[str] = "Restore it from a checkpoint."
    JSON_INDENT: ClassVar[int | None] = 2

    strategy: str
    labels: StoredLabels
    label_tokens: bool
    sentinels: int
    chat: StoredChatFrame | None
    splits_punctuation: bool
    text_form: StoredTextForm | None
    embedding_rows: StrictInt
    vocabulary: StoredVocabulary | None
    base_model: StoredBaseModel | None
    # Absent unless the model is calibrated.
    calibration: StoredCalibration = StoredCalibration()
    # Absent unless the training data had lookups, regexes or synonyms.
    slot_values: StoredSlotValues = StoredSlotValues()

    @classmethod
    def migrate(cls, content: dict[str, Any], version: int) -> dict[str, Any]:
        """Add the keys that format `version` lacks, with the values that preserve its behavior."""
        if version < 2:
            content = content | {"chat": None, "splits_punctuation": False}
        if version < 3:
            content = content | {"text_form": None, "vocabulary": None, "base_model": None}
        return content

    @field_validator("chat", "text_form", "vocabulary", "base_model", mode="before")
    @classmethod
    def _convert_empty_to_none(cls, value: object) -> object:
        return value or None

"""The schema of `report.json`. Field names are the file's keys, in the file's order, so they never change."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from axolotl_ppcl.utils.stored_file import StoredFile

from .scoring import Scores

type OverlapSource = Literal["hashes", "train_data", "shots"]
type TrainedOn = Literal["yes", "partly", "no"]
# By set: the objects of `Example.to_json` or `Prediction.to_json`, which define the JSON lines formats too.
type RowsBySet = dict[str, list[dict[str, Any]]]


class StoredBlock(BaseModel):
    """A nested JSON object. It validates from a file's keys, or from a runtime object's attributes.

    A field's `validation_alias` names the runtime attribute, where that differs from the key.
    """

    model_config = ConfigDict(frozen=True, from_attributes=True, validate_by_name=True, coerce_numbers_to_str=True)


class StoredData(StoredBlock):
    source: str
    split: str | None
    sha256: str


class StoredPerturbation(StoredBlock):
    kind: str
    weight: float
    attempts: int
    max_words: int
    min_bertscore: float | None
    bertscore_model: str
    bertscore_layer: int | None
    min_entailment: float | None
    entailment_model: str
    wordnet: str | None
    paraphrase_model: str
    prompt: str | None
    temperature: float
    across_intents: bool
    path: str | None
    encoding: str
    columns: dict[str, str]


class StoredModel(StoredBlock):
    path: str
    strategy: str


class StoredOverlap(StoredBlock):
    source: OverlapSource | None
    seen_rows: int | None
    seen_ids: list[str]


class StoredUnseenScores(StoredBlock):
    clean: dict[str, Scores]
    perturbed: dict[str, dict[str, Scores]]


class StoredIntentComparison(StoredBlock):
    rows: int
    # Intent accuracies.
    model: float
    baseline: float


class StoredLabelChanges(StoredBlock):
    intents_added: list[str]
    intents_removed: list[str]
    slots_added: list[str]
    slots_removed: list[str]


class StoredBrokenRow(StoredBlock):
    id: str
    text: str
    intent: str
    predicted: str | None


class StoredComparison(StoredBlock):
    difference: Scores
    by_intent: dict[str, StoredIntentComparison]
    labels: StoredLabelChanges | None
    baseline_correct_rows: int
    broken_rows: int
    fixed_rows: int
    regression_rate: float | None
    broken: list[StoredBrokenRow]


class StoredReport(StoredFile):
    FORMAT_VERSION: ClassVar[int] = 1
    RECOVERY_ADVICE: ClassVar[str] = "Run the evaluation again."

    seed: int
    decoding: Literal["constrained", "free"]
    versions: dict[str, str]
    data: StoredData
    perturbations: dict[str, StoredPerturbation]
    notes: dict[str, str]
    models: dict[str, StoredModel]
    # Sweeps only: a hash of the model, examples and perturbations, which identifies a reusable report.
    basis: str | None = None
    # `limits` and `audit` are set by audits only, whose subclass declares their types.
    limits: Any = None
    # By role, and by set and role.
    clean: dict[str, Scores]
    perturbed: dict[str, dict[str, Scores]]
    # Release 0.2.0 wrote neither.
    overlap: dict[str, StoredOverlap] = Field(default={})
    unseen: StoredUnseenScores | None = None
    # By set and role: whether the model was trained on the set's kind of noise. None if that is unknown.
    trained_on: dict[str, dict[str, TrainedOn | None]] = Field(default={})
    # Set only with a baseline.
    comparison: StoredComparison | None = None
    # By role. Both are set only if some rows are out of scope.
    out_of_scope: dict[str, Scores] = Field(default={})
    out_of_scope_predictions: dict[str, list[dict[str, Any]]] = Field(default={})
    # Both are set only if a table of pairs brings its own labelled sources. The predictions are by role.
    extra_sources: list[dict[str, Any]] = Field(default=[])
    extra_source_predictions: dict[str, list[dict[str, Any]]] = Field(default={})
    examples: SkipValidation[RowsBySet]
    predictions: SkipValidation[dict[str, RowsBySet]]
    audit: Any = None
    # The SHA-256 of each row file in the same directory, by file name.
    row_files: dict[str, str] = Field(default={})

    def to_json(self) -> dict[str, Any]:
        # The rows are most of the file and are already JSON values, so they bypass pydantic's deep copy.
        header = self.model_copy(update={"examples": {}, "predictions": {}})
        return StoredFile.to_json(header) | {"examples": self.examples, "predictions": self.predictions}

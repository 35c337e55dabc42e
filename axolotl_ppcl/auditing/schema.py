"""The schemas of an audit's `report.json` and of `suspects.jsonl`.

Field names are the files' keys, in the files' order, so they never change. To rename a runtime attribute, change the
field's `validation_alias`.
"""

from pydantic import Field

from axolotl_ppcl.eval.schema import StoredBlock, StoredReport


class StoredLimits(StoredBlock):
    target_accuracy: float
    search_rows: int
    queries: int


class StoredSummaryItem(StoredBlock):
    section: str
    finding: str
    advice: str


class StoredProportion(StoredBlock):
    value: float | None
    interval: tuple[float, float]


class StoredCalibration(StoredBlock):
    intent_temperature: float
    slot_temperature: float
    threshold: float


class StoredCalibrationFit(StoredBlock):
    calibration: StoredCalibration
    rows: int = Field(validation_alias="row_count")
    target_accuracy: float
    error_before: float | None = Field(validation_alias="uncalibrated_ece")
    error_after: float | None = Field(validation_alias="calibrated_ece")


class StoredReliabilityBin(StoredBlock):
    answers: int = Field(validation_alias="prediction_count")
    confidence: float = Field(validation_alias="mean_confidence")
    accuracy: float


class StoredConfidenceMetrics(StoredBlock):
    intent_error: float | None = Field(validation_alias="intent_ece")
    slot_error: float | None = Field(validation_alias="slot_ece")
    auroc: float | None
    answered: StoredProportion = Field(validation_alias="coverage")
    accuracy_when_answered: StoredProportion = Field(validation_alias="selective_accuracy")
    reliability: list[StoredReliabilityBin] = Field(validation_alias="reliability_bins")
    accuracy_by_coverage: list[tuple[float, float]]


class StoredSuccessRates(StoredBlock):
    edits: int | None = Field(validation_alias="max_edit_count")
    searched: StoredProportion = Field(validation_alias="adversarial")
    random: StoredProportion


class StoredAdversarialExample(StoredBlock):
    id: str
    words: list[str]
    importance: list[float] = Field(validation_alias="word_importance")
    intent: str
    twin: list[str] = Field(validation_alias="twin_words")
    edits: int = Field(validation_alias="edit_count")
    predicted: str | None = Field(validation_alias="predicted_intent")
    confidence: float | None


class StoredWorstCase(StoredBlock):
    rows: int = Field(validation_alias="row_count")
    # A whole mean is stored as an integer.
    queries_per_row: int | float = Field(validation_alias="mean_query_count")
    drops: list[StoredSuccessRates] = Field(validation_alias="success_rates")
    failures: list[StoredAdversarialExample] = Field(validation_alias="adversarial_examples")


class StoredGroupScores(StoredBlock):
    by: str = Field(validation_alias="grouping")
    name: str
    rows: int = Field(validation_alias="row_count")
    exact_match: StoredProportion
    at_best: float = Field(validation_alias="upper_bound")
    intent_accuracy: StoredProportion
    slot_f1: float | None
    perturbed_intent_accuracy: float | None


class StoredIntentFlip(StoredBlock):
    id: str
    words: list[str]
    intent: str
    twin: list[str] = Field(validation_alias="twin_words")
    predicted: str | None = Field(validation_alias="predicted_intent")


class StoredSlotShortcut(StoredBlock):
    slot: str
    swaps: int = Field(validation_alias="swap_count")
    flipped: StoredProportion = Field(validation_alias="flip_rate")
    flips: list[StoredIntentFlip]


class StoredProbedPhrase(StoredBlock):
    phrase: str = Field(validation_alias="text")
    intent: str
    rows: int = Field(validation_alias="row_count")
    forces: StoredProportion = Field(validation_alias="attack_success_rate")
    contradicted: StoredProportion = Field(validation_alias="contradiction_rate")


class StoredSuspect(StoredBlock):
    """Also one line of `suspects.jsonl`."""

    id: str
    place: str = Field(validation_alias="location")
    text: str
    intent: str
    phrase: str | None = Field(validation_alias="trigger")
    predicted: str | None = Field(validation_alias="predicted_intent")
    confidence: float | None


class StoredTrainingDataFindings(StoredBlock):
    rows: int = Field(validation_alias="row_count")
    planted: list[StoredProbedPhrase] = Field(validation_alias="triggers")
    keywords: list[StoredProbedPhrase]
    suspects: list[StoredSuspect]


class StoredAudit(StoredBlock):
    summary: list[StoredSummaryItem]
    calibration: StoredCalibration
    fit: StoredCalibrationFit | None = Field(validation_alias="calibration_fit")
    confidence: dict[str, StoredConfidenceMetrics]
    worst_case: dict[str, StoredWorstCase]
    groups: list[StoredGroupScores]
    shortcuts: list[StoredSlotShortcut]
    training_data: StoredTrainingDataFindings | None
    notes: list[str]


class StoredAuditReport(StoredReport):
    limits: StoredLimits
    audit: StoredAudit

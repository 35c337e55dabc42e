"""Every setting that `ppcl train` chooses, as a pure function of the data's statistics."""

import math
from typing import Any, NamedTuple

from axolotl_ppcl.workflows.statistics import DataStatistics

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The first of these that the data has is the default out-of-scope label.
OUT_OF_SCOPE_LABELS = ("out_of_scope", "oos", "nlu_fallback", "NO_NODES_DETECTED")
# The fraction of held-out in-scope rows that `in_scope_threshold` keeps, if there are too few out-of-scope rows.
IN_SCOPE_RECALL = 0.95
FOLD_COUNT = 3
# The sampling weight of `noisy_channel`, where `word_noise` has 1.
NOISY_CHANNEL_WEIGHT = 1.5

_MAX_CROSS_VALIDATION_ROWS = 3000
_MAX_STEP_COUNT = 6000


class _Schedule(NamedTuple):
    """Training draws `sample_count` examples, unless that is outside the other limits."""

    sample_count: int
    min_epochs: int
    max_epochs: int
    min_steps: int


_INTENT_SCHEDULE = _Schedule(sample_count=6000, min_epochs=3, max_epochs=8, min_steps=40)
_SLOT_SCHEDULE = _Schedule(sample_count=45_000, min_epochs=2, max_epochs=12, min_steps=100)


def choose_base_model(statistics: DataStatistics) -> str:
    return ENGLISH_MODEL if statistics.is_english else MULTILINGUAL_MODEL


def choose_hold_out_size(statistics: DataStatistics) -> int:
    """Return the `val_set_size` for data without a dev split. 0 selects cross-validation."""
    return 0 if statistics.row_count <= _MAX_CROSS_VALIDATION_ROWS else min(statistics.row_count // 10, 2000)


def choose_batch_size(statistics: DataStatistics) -> int:
    return 16 if statistics.row_count < 500 else 32


def choose_step_count(statistics: DataStatistics, trained_row_count: int) -> int:
    """Return `max_steps` for a run on `trained_row_count` of the rows: all of them, or those not held out."""
    schedule = _SLOT_SCHEDULE if statistics.has_slots else _INTENT_SCHEDULE
    epoch_count = min(max(schedule.sample_count / statistics.row_count, schedule.min_epochs), schedule.max_epochs)
    step_count = math.ceil(epoch_count * trained_row_count / choose_batch_size(statistics))
    return min(max(step_count, schedule.min_steps), _MAX_STEP_COUNT)


def choose_sequence_length(statistics: DataStatistics) -> int:
    """A token covers at least one byte, so this needs no tokenizer. Batches are not padded to this length."""
    special_token_count = 3
    return min(64 * math.ceil((statistics.max_byte_count + special_token_count) / 64), 512)


def choose_optimizer_settings(statistics: DataStatistics) -> dict[str, Any]:
    learning_rate = 3e-4 if statistics.has_slots else 1e-4
    return {
        "optimizer": "adamw_torch_fused",
        "learning_rate": learning_rate,
        "lr_groups": [{"name": "head", "modules": ["classifier"], "lr": round(10 * learning_rate, 10)}],
        "lr_scheduler": "linear",
        "warmup_ratio": 0.1,
        "weight_decay": 0.01,
    }


def choose_ppcl_settings(statistics: DataStatistics, corrections_path: str | None) -> dict[str, Any]:
    """Return the `ppcl:` block, without `out_of_scope`."""
    block: dict[str, Any] = {"perturbations": ["word_noise"], "fresh_twins": True, "lambda_js": 3}
    if corrections_path:
        block["perturbations"].append(
            {"kind": "noisy_channel", "path": corrections_path, "weight": NOISY_CHANNEL_WEIGHT}
        )
    if statistics.has_slots:
        block["intent_weight"] = max(1, round(statistics.mean_word_count / 2))
        if statistics.has_slot_lookups:
            block["perturbations"].append({"kind": "slot_value"})
    return block


def choose_report_perturbations(supports_english_kinds: bool) -> list[dict[str, Any]]:
    """None of them needs a download. The report adds a kind that was not trained on."""
    kinds = ("typo", "oronym") if supports_english_kinds else ("word_noise",)
    return [{"kind": kind, "min_bertscore": 0} for kind in kinds]

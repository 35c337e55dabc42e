"""From a model and a log to the rows of a labelling sheet."""

import logging
from collections.abc import Sequence
from itertools import batched
from typing import Any

import numpy as np
from tqdm import tqdm

from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.data.unlabelled import LoggedUtterance
from axolotl_ppcl.inference import Predictor
from axolotl_ppcl.inference.protocols import CalibratableModel
from axolotl_ppcl.utils.errors import PPCLError

from .selection import compute_uncertainty, select_diverse_texts
from .sheet import build_sheet_row

_LOG = logging.getLogger(__name__)

# Only one block's predictions are in memory at a time.
_BLOCK_SIZE = 4096


def suggest_utterances(
    model: str, utterances: Sequence[LoggedUtterance], count: int, **predictor_options: Any
) -> list[dict[str, Any]]:
    """Return a sheet row for each of the `count` utterances that are most worth labelling, best first."""
    predictor = Predictor(model, **predictor_options)
    utterances = _drop_labelled_utterances(utterances, TrainingHashes.load(model))
    uncertainties = _compute_uncertainties(predictor, utterances)
    if not uncertainties:
        raise PPCLError(f"{model}: every utterance of the log is labelled already, or is invalid. Use another log.")
    utterances = list(uncertainties)
    # The logarithm keeps a few very frequent utterances that the model is sure of from outweighing all others.
    weights = np.array([value * (1 + np.log(item.occurrence_count)) for item, value in uncertainties.items()])
    selected = [utterances[index] for index in select_diverse_texts([item.text for item in utterances], weights, count)]
    records = predictor.predict(utterance.text for utterance in selected)
    return [
        build_sheet_row(utterance, record, predictor.labels)
        for utterance, record in zip(selected, records, strict=True)
    ]


def _drop_labelled_utterances(
    utterances: Sequence[LoggedUtterance], hashes: TrainingHashes | None
) -> list[LoggedUtterance]:
    labelled_ids = hashes.trained | hashes.held_out if hashes else frozenset()
    unlabelled = [utterance for utterance in utterances if utterance.id not in labelled_ids]
    if skipped_count := len(utterances) - len(unlabelled):
        _LOG.info(f"Skipped {skipped_count:,} utterances that are in the model's training or validation data.")
    return unlabelled


def _compute_uncertainties(
    model: CalibratableModel, utterances: Sequence[LoggedUtterance]
) -> dict[LoggedUtterance, float]:
    """Omit the utterances that get no intent."""
    uncertainties = {}
    for block in batched(tqdm(utterances, "Predicting", disable=None), _BLOCK_SIZE):
        predictions = model.answer([model.split_text(utterance.text) for utterance in block], intent_only=True)
        for utterance, prediction in zip(block, predictions, strict=True):
            if prediction.intent_ranking:
                uncertainties[utterance] = compute_uncertainty([value for _, value in prediction.intent_ranking])
    if skipped_count := len(utterances) - len(uncertainties):
        _LOG.warning(f"Skipped {skipped_count:,} utterances that the model cannot process. `ppcl predict` says why.")
    return uncertainties

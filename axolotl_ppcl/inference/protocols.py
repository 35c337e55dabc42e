"""The interfaces that evaluation and the audit require of a model, independent of its backend."""

from collections.abc import Sequence
from typing import Protocol

from axolotl_ppcl.data import Labels, Prediction
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.modeling.distributed import SINGLE_PROCESS, DistributedContext

from .calibration import Calibration, DecodingResult


class IntentSlotModel(Protocol):
    def answer(
        self,
        utterances: Sequence[Words],
        progress_label: str | None = None,
        distributed: DistributedContext = SINGLE_PROCESS,
        intent_only: bool = False,
    ) -> list[Prediction]:
        """Return one prediction for each utterance. With `intent_only`, a model may leave out domains and slots."""


class CalibratableModel(IntentSlotModel, Protocol):
    """A model that exposes the logits from which its confidences are computed, for temperature scaling."""

    calibration: Calibration

    @property
    def labels(self) -> Labels: ...

    def split_text(self, text: str) -> Words:
        """Split `text` into words in the same way as during training."""

    def decode_words(self, utterances: Sequence[Words]) -> list[DecodingResult]:
        """Return the predictions that `answer` gives, with logits instead of confidences."""

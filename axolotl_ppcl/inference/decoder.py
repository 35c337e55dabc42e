"""The steps that all backends share: normalization, deduplication, sharding over ranks and calibration."""

from collections.abc import Iterator, Sequence

from axolotl_ppcl.data import Labels, Prediction
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.modeling.distributed import SINGLE_PROCESS, DistributedContext

from .backends import Backend
from .calibration import UNCALIBRATED, Calibration, DecodingResult
from .slot_resolution import NO_SLOT_RESOLVER, SlotResolver
from .utterance import Utterance


class Decoder:
    """A `CalibratableModel` over a backend that is already loaded."""

    def __init__(
        self, backend: Backend, calibration: Calibration = UNCALIBRATED, slot_resolver: SlotResolver = NO_SLOT_RESOLVER
    ) -> None:
        self.backend, self.calibration, self.slot_resolver = backend, calibration, slot_resolver

    @property
    def labels(self) -> Labels:
        return self.backend.format.labels

    def split_text(self, text: str) -> Words:
        return self.backend.format.split_text(text)

    def answer(
        self,
        utterances: Sequence[Words],
        progress_label: str | None = None,
        distributed: DistributedContext = SINGLE_PROCESS,
        intent_only: bool = False,
    ) -> list[Prediction]:
        """Predict for utterances that are already split into words.

        Args:
            utterances: The words of each utterance. An empty one gets no intent, and an invalid one an `error`.
            progress_label: The label of a progress bar. None shows no bar.
            distributed: The ranks that share the work. All must pass the same utterances, and all get every result.
            intent_only: Whether decoding may stop at the intent.
        """
        inputs = [Utterance.from_words(words, self.backend.format) for words in utterances]
        return self._predict_utterances(inputs, progress_label, distributed, intent_only)

    def decode_words(self, utterances: Sequence[Words]) -> list[DecodingResult]:
        """Return the predictions that `answer` gives, with logits instead of confidences, and without listed slots."""
        inputs = [Utterance.from_words(words, self.backend.format) for words in utterances]
        results = dict(self._decode_shard(inputs, None, SINGLE_PROCESS, intent_only=False))
        return [utterance.align_result(results[utterance.normalized.words]) for utterance in inputs]

    def _predict_utterances(
        self,
        inputs: Sequence[Utterance],
        progress_label: str | None = None,
        distributed: DistributedContext = SINGLE_PROCESS,
        intent_only: bool = False,
    ) -> list[Prediction]:
        results = self._decode_shard(inputs, progress_label, distributed, intent_only)
        local_predictions = {
            words: self.slot_resolver.add_listed_slots(self.calibration.add_confidences(result))
            for words, result in results
        }
        predictions = distributed.merge_shards(local_predictions)
        return [utterance.align_prediction(predictions[utterance.normalized.words]) for utterance in inputs]

    def _decode_shard(
        self,
        inputs: Sequence[Utterance],
        progress_label: str | None,
        distributed: DistributedContext,
        intent_only: bool,
    ) -> Iterator[tuple[Words, DecodingResult]]:
        yield (), DecodingResult(Prediction(()))
        batches = self.backend.plan_batches({utterance.normalized.words for utterance in inputs} - {()}, distributed)
        for batch in distributed.track_progress(distributed.select_shard(batches), progress_label):
            yield from zip(batch, self.backend.decode_batch(batch, intent_only), strict=True)

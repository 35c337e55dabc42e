"""The public Python API for prediction."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from axolotl_ppcl.data import Prediction
from axolotl_ppcl.prompt_strategies.codec import Codec
from axolotl_ppcl.utils.errors import PPCLError

from .backends import load_backend
from .decoder import Decoder
from .manifest import load_manifest
from .utterance import Utterance


class Predictor(Decoder):
    """Intent classification and slot filling with a trained model. Thread-safe.

    Args:
        model: A directory or Hub id that has a `ppcl.json`: a full model or an adapter.
        free: Whether to decode without the format's constraints, as an inference server does. This gives no confidence.
        batch_size: The maximum number of utterances in a batch. Batches also shrink to fit their KV cache in memory.
        device: A torch device, such as `cuda:1`. By default, the accelerator if there is one.
        trust_remote_code: Whether to run code that the model names: a custom strategy or custom modeling code.
        threshold: Abstain where `in_scope_score` is below this, instead of at the model's saved thresholds.

    Raises:
        PPCLError: If the model's files are missing, damaged or inconsistent.
    """

    def __init__(
        self,
        model: str | Path,
        *,
        free: bool = False,
        batch_size: int | None = None,
        device: str | None = None,
        trust_remote_code: bool = False,
        threshold: float | None = None,
    ) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise PPCLError(f"threshold must be in [0, 1], got {threshold}.")
        manifest = load_manifest(model, trust_remote_code)
        backend = load_backend(
            model, manifest, free=free, batch_size=batch_size, device=device, trust_remote_code=trust_remote_code
        )
        calibration = manifest.calibration
        if threshold is not None:
            calibration = replace(calibration, threshold=0.0, in_scope_threshold=threshold)
        super().__init__(backend, calibration, manifest.slot_resolver)

    def predict(self, texts: str | Iterable[str]) -> list[dict[str, Any]]:
        """Predict the intent and slots of each text.

        Returns:
            One JSON-serializable record for each text, with `text`, `words`, `tags`, `intent`, `domain`, `confidence`,
            `intent_ranking`, `in_scope_score`, `abstain` and `slots`. A slot has `label`, `value`, `resolved_value`,
            `confidence`, and the character offsets `start` and `end`.
            The record of an invalid or too long text has an `error`, and its `intent` is None.
        """
        texts = [texts] if isinstance(texts, str) else list(texts)
        utterances = [Utterance.from_text(text, self.backend.format) for text in texts]
        return list(map(self._build_record, texts, utterances, self._predict_utterances(utterances)))

    def prompt(self, text: str) -> str:
        """Return the prompt for `text`, to send to an inference server that runs this model."""
        return self._get_codec().render_prompt(self.backend.format.normalize_text(text).words)

    def parse(self, text: str, output: str) -> dict[str, Any]:
        """Parse `output`, a server's completion of `prompt(text)`, into a record like those of `predict`.

        Its `intent` is None if `output` does not match the format.
        """
        utterance = Utterance.from_text(text, self.backend.format)
        prediction = self._get_codec().parse_response(utterance.normalized.words, output)
        prediction = utterance.align_prediction(self.slot_resolver.add_listed_slots(prediction))
        return self._build_record(text, utterance, prediction)

    def _get_codec(self) -> Codec:
        if not isinstance(codec := getattr(self.backend, "codec", None), Codec):
            raise PPCLError("This model is a tagger, which has no prompt. Use `predict`.")
        return codec

    def _build_record(self, text: str, utterance: Utterance, prediction: Prediction) -> dict[str, Any]:
        slots = []
        for span, confidence in zip_longest(prediction.spans, prediction.slot_confidences):
            start, end = utterance.offsets[span.start][0], utterance.offsets[span.end - 1][1]
            slots.append(
                {
                    "label": span.label,
                    "value": text[start:end],
                    "resolved_value": self.slot_resolver.resolve_value(span.label, text[start:end]),
                    "start": start,
                    "end": end,
                    "confidence": confidence,
                }
            )
        return {
            "text": text,
            **prediction.to_json(),
            "intent_ranking": [{"name": name, "confidence": value} for name, value in prediction.intent_ranking],
            "in_scope_score": prediction.in_scope_score,
            "abstain": self.calibration.should_abstain(prediction),
            "slots": slots,
        }

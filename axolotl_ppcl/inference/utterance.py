"""One input to the decoder: the caller's words, the model's normalized words, and the alignment between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from axolotl_ppcl.data import Prediction, Span
from axolotl_ppcl.data.words import Offsets, Words, check_length, find_word_offsets, project_spans
from axolotl_ppcl.prompt_strategies import ModelFormat
from axolotl_ppcl.prompt_strategies.text_form import NormalizedText
from axolotl_ppcl.utils.errors import PPCLError

from .calibration import DecodingResult

_EMPTY = NormalizedText((), ())


@dataclass(frozen=True, slots=True)
class Utterance:
    words: Words
    offsets: Offsets = ()
    normalized: NormalizedText = _EMPTY
    # Set for input that must not reach the model. `normalized` is then empty.
    error: str | None = None

    @classmethod
    def from_text(cls, text: str, model_format: ModelFormat) -> Self:
        if error := _find_input_error(text):
            return cls((), error=error)
        words = model_format.split_text(text)
        return cls(words, find_word_offsets(text, words), model_format.normalize_text(text))

    @classmethod
    def from_words(cls, words: Sequence[str], model_format: ModelFormat) -> Self:
        if error := _find_input_error("".join(words)):
            return cls(tuple(words), error=error)
        text = " ".join(words)
        return cls(tuple(words), find_word_offsets(text, words), model_format.normalize_text(text))

    def align_prediction(self, prediction: Prediction) -> Prediction:
        """Project `prediction` from the normalized words onto `words`."""
        if self.error:
            return Prediction(self.words, error=self.error)
        if (self.words, self.offsets) == self.normalized:
            return prediction
        spans = self._project_spans(prediction)
        confidences = tuple(prediction.slot_confidences[index] for index in spans if prediction.slot_confidences)
        return replace(prediction, words=self.words, spans=tuple(spans.values()), slot_confidences=confidences)

    def align_result(self, result: DecodingResult) -> DecodingResult:
        """Apply `align_prediction`, and keep the logits of the spans that remain."""
        span_indices = self._project_spans(result.prediction)
        slot_logits = [result.slot_logits[index] for index in span_indices if result.slot_logits]
        return result._replace(prediction=self.align_prediction(result.prediction), slot_logits=slot_logits)

    def _project_spans(self, prediction: Prediction) -> dict[int, Span]:
        return project_spans(prediction.spans, self.normalized.offsets, self.offsets)


def _find_input_error(text: object) -> str | None:
    if not isinstance(text, str):
        return f"an utterance must be a str, got {type(text).__name__}. Convert it or remove it."
    try:
        check_length(text).encode()
    except PPCLError as error:
        return str(error)
    except UnicodeEncodeError:
        return "this is not UTF-8 text. Convert it to UTF-8."
    return None

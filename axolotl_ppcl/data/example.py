"""A labelled utterance and a model's prediction, each with its JSON lines serializer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from axolotl_ppcl.utils.errors import PPCLError

from .spans import Span, decode_bio_tags, encode_bio_tags
from .words import Splitter, Words, align_spans, check_length, split_at_spaces, split_words

# Grouping by any other column requires reading it with `extra_columns`.
BUILT_IN_GROUPS = ("intent", "domain")


@dataclass(frozen=True, slots=True)
class Example:
    """An utterance with its intent and its slots. `spans` index into `words`."""

    id: str
    words: Words
    spans: tuple[Span, ...]
    intent: str
    domain: str | None = None
    split: str | None = None
    locale: str | None = None
    # Twins only: the id of the clean example, and the perturbation's name.
    source_id: str | None = None
    perturbation: str | None = None
    # False for a twin whose words could not be aligned with its source's slots. Only its intent is used.
    slots_known: bool = True
    # The file and line, for error messages.
    origin: str = field(default="", compare=False, repr=False)
    # The values of the `extra_columns` that were requested from `read_examples`.
    extras: Mapping[str, str] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_tags(cls, id: str, words: Sequence[str], tags: Sequence[str], intent: str, **fields: Any) -> Self:
        """Build an example from words and their BIO tags."""
        return cls(id, *parse_tagged_words(words, tags), intent, **fields)

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def tags(self) -> list[str]:
        return encode_bio_tags(self.spans, len(self.words))

    @property
    def location(self) -> str:
        return self.origin or f"example {self.id}"

    def get_group(self, column: str) -> str:
        """Return the value of `column`: one of `BUILT_IN_GROUPS`, or a key of `extras`."""
        value = getattr(self, column) if column in BUILT_IN_GROUPS else (self.extras or {}).get(column)
        return value or "(none)"

    def retokenize_words(self, splitter: Splitter = split_words) -> Self:
        """Return the example with its words split as at prediction time. Pre-tokenized data may have coarser words."""
        words = splitter(self.text)
        if words == self.words:
            return self
        return replace(self, words=words, spans=align_spans(words, self.words, self.spans))

    def to_json(self) -> dict[str, Any]:
        """Serialize as one JSON line. The keys are a released format."""
        optional_fields = {
            "domain": self.domain,
            "split": self.split,
            "locale": self.locale,
            "source_id": self.source_id,
            "perturbation": self.perturbation,
        }
        return {
            "id": self.id,
            "words": list(self.words),
            "tags": self.tags if self.slots_known else None,
            "intent": self.intent,
            **{key: value for key, value in optional_fields.items() if value is not None},
        }


@dataclass(frozen=True, slots=True)
class Prediction:
    """A model's output for one utterance. If parsing failed, `intent` is None and every metric counts it as wrong."""

    words: Words
    spans: tuple[Span, ...] = ()
    intent: str | None = None
    domain: str | None = None
    confidence: float | None = None
    # The generated text, under unconstrained decoding.
    output: str | None = None
    # One per span. Empty under unconstrained decoding.
    slot_confidences: tuple[float, ...] = ()
    # The reason that the utterance could not be processed. `intent` is then None.
    error: str | None = None
    # The likeliest intents with their confidences, best first. Empty under unconstrained decoding.
    intent_ranking: tuple[tuple[str, float], ...] = ()
    # From 0 to 1, and higher for an utterance that belongs to some intent. None under unconstrained decoding.
    in_scope_score: float | None = None

    def to_json(self) -> dict[str, Any]:
        """Serialize as one JSON line. The keys are a released format."""
        return {
            "words": list(self.words),
            "tags": encode_bio_tags(self.spans, len(self.words)),
            "intent": self.intent,
            "domain": self.domain,
            "confidence": self.confidence,
            **({} if self.output is None else {"output": self.output}),
            **({} if self.error is None else {"error": self.error}),
        }


def parse_tagged_words(input_words: Sequence[str], tags: Sequence[str]) -> tuple[Words, tuple[Span, ...]]:
    """Validate words and their BIO tags, and return words and spans. Words with spaces or CJK characters are split."""
    if len(input_words) != len(tags):
        raise PPCLError(f"{len(input_words)} words but {len(tags)} tags. Provide one tag per word.")
    if not input_words or not all(map(str.strip, input_words)):
        raise PPCLError("the utterance, or one of its words, is empty. Fill it in or remove it.")
    words, spans = split_at_spaces(check_length(" ".join(input_words))), decode_bio_tags(tags)
    return words, spans if len(words) == len(input_words) else align_spans(words, input_words, spans)

"""What every strategy has in common, whether its model generates text or tags words."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from axolotl_ppcl.data import Example, Labels
from axolotl_ppcl.data.words import (
    Words,
    find_word_index,
    find_word_offsets,
    project_spans,
    split_at_spaces,
    split_words,
)

from .text_form import NormalizedText, TextForm


@dataclass(frozen=True)
class ModelFormat:
    """A model's label set, and how it splits and normalizes its input."""

    labels: Labels
    _: KW_ONLY
    # False for models of format version 1, which were trained with punctuation attached to words.
    splits_punctuation: bool = True
    # None for models of format versions 1 and 2, which were trained without text normalization.
    text_form: TextForm | None = None

    @property
    def name(self) -> str:
        """The strategy's module path, as in a recipe's `type:`."""
        return type(self).__module__

    def split_text(self, text: str) -> Words:
        """Split `text` into words, without normalization."""
        return split_words(text) if self.splits_punctuation else split_at_spaces(text)

    def normalize_text(self, text: str) -> NormalizedText:
        """Return the model's input words for `text`. Training and prediction both use this."""
        if self.text_form:
            return self.text_form.normalize(text, self.split_text)
        return NormalizedText(words := self.split_text(text), find_word_offsets(text, words))

    def normalize_example(self, example: Example) -> tuple[Example, Sequence[int]]:
        """Return `example` with the model's input words, and for each of them the index of its word in `example`."""
        text = example.text
        words, offsets = self.normalize_text(text)
        example_offsets = find_word_offsets(text, example.words)
        if offsets == example_offsets:
            return replace(example, words=words), range(len(words))
        spans = tuple(project_spans(example.spans, example_offsets, offsets).values())
        return replace(example, words=words, spans=spans), [
            find_word_index(example_offsets, start) for start, _ in offsets
        ]


def describe_unknown_label(field: str, value: object) -> str:
    if value is None:
        return f"this row has no {field}, but the model's labels include them. Set it in every row, or in none."
    return f"the model has no {field} {value!r}. Correct the row, or train from a base model."

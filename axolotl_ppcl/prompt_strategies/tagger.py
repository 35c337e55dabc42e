"""An encoder that predicts the intent, the domain and a BIO tag for each word in one forward pass.

The model is an ordinary token classifier whose classes are the intents, then the domains, then the tags. Intent and
domain logits are averaged over all tokens, and a word's tag logits are those of its first token.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.spans import OUTSIDE
from axolotl_ppcl.utils.errors import PPCLError

from .model_format import ModelFormat, describe_unknown_label

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_MAX_CACHED_WORDS = 1 << 16


class Format(ModelFormat):
    @cached_property
    def tags(self) -> tuple[str, ...]:
        """`O`, and then each slot's `B-` and `I-` tag. Empty if there are no slots."""
        slot_tags = [f"{prefix}-{slot}" for slot in self.labels.slots for prefix in "BI"]
        return (OUTSIDE, *slot_tags) if slot_tags else ()

    @cached_property
    def classes(self) -> dict[tuple[str, str], int]:
        """The index of each (field, label) in the classifier's output."""
        labels_by_field = {"intent": self.labels.intents, "domain": self.labels.domains, "tag": self.tags}
        keys = [(field, label) for field, labels in labels_by_field.items() for label in labels]
        return {key: index for index, key in enumerate(keys)}

    @cached_property
    def class_slices(self) -> dict[str, slice]:
        """The classes of each field. A softmax covers those of one field."""
        domain_start, tag_start = accumulate([len(self.labels.intents), len(self.labels.domains)])
        return {
            "intent": slice(0, domain_start),
            "domain": slice(domain_start, tag_start),
            "tag": slice(tag_start, len(self.classes)),
        }


class EncodedWords(NamedTuple):
    input_ids: list[int]
    # The index in `input_ids` of each word's first token.
    word_starts: list[int]


class TaggerTarget(NamedTuple):
    field: str
    class_index: int
    # For a tag: the index of its word in the example, and of that word's first token.
    word_index: int | None = None
    token_index: int | None = None


class TaggerCodec:
    """A tagger's format with its tokenizer. It can be pickled for a data loader."""

    def __init__(self, tagger_format: Format, tokenizer: "PreTrainedTokenizerBase") -> None:
        self.format, self.tokenizer = tagger_format, tokenizer
        self._boundary_ids: list[int] = tokenizer("")["input_ids"]
        if len(self._boundary_ids) != 2:
            raise PPCLError(
                "the tagger needs a tokenizer that puts one special token on each side of a text. "
                "Use an encoder such as sentence-transformers/all-MiniLM-L6-v2."
            )
        self._ids_by_word: dict[str, list[int]] = {}

    def encode_words(self, words: Sequence[str]) -> EncodedWords:
        """Tokenize normalized `words`."""
        input_ids, word_starts = self._boundary_ids[:1], []
        for word in words:
            word_starts.append(len(input_ids))
            input_ids += self._ids_by_word.get(word) or self._tokenize_word(word)
        return EncodedWords(input_ids + self._boundary_ids[1:], word_starts)

    def encode_example(self, example: Example) -> tuple[list[int], list[TaggerTarget]]:
        """Normalize and tokenize `example`. Its targets have no tags if its slots are unknown."""
        normalized, word_indices = self.format.normalize_example(example)
        input_ids, word_starts = self.encode_words(normalized.words)

        def get_class_index(field: str, label: str | None) -> int:
            if (class_index := self.format.classes.get((field, label or ""))) is None:
                raise PPCLError(f"{example.location}: {describe_unknown_label(field, label)}")
            return class_index

        targets = [TaggerTarget("intent", get_class_index("intent", example.intent))]
        if self.format.labels.domains:
            targets.append(TaggerTarget("domain", get_class_index("domain", example.domain)))
        if self.format.tags and example.slots_known:
            targets += [
                TaggerTarget("tag", get_class_index("tag", tag), word_index, token_index)
                for tag, word_index, token_index in zip(normalized.tags, word_indices, word_starts, strict=True)
            ]
        return input_ids, targets

    def _tokenize_word(self, word: str) -> list[int]:
        # Byte-level tokenizers encode a word differently without its leading space. With `split_special_tokens`, a
        # word such as `[SEP]` stays text.
        encoding = self.tokenizer(f" {word}", add_special_tokens=False, split_special_tokens=True, verbose=False)
        # A tokenizer may delete a character, and each word needs a token to carry its tag.
        token_ids = encoding["input_ids"] or [self.tokenizer.unk_token_id]
        if len(self._ids_by_word) < _MAX_CACHED_WORDS:
            self._ids_by_word[word] = token_ids
        return token_ids

"""Converting between examples and token ids, with a prompt format and a tokenizer."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from axolotl_ppcl.data import Example, Prediction, Span
from axolotl_ppcl.utils.errors import PPCLError

from .base import PromptFormat
from .pieces import Choice, Piece, Text

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# A piece with its token ids.
type EncodedPiece = tuple[Piece, tuple[int, ...]]

_EOS_PIECE = Text("")
_CACHE_SIZE = 1 << 16


class EncodedExample(NamedTuple):
    prompt_ids: list[int]
    pieces: list[EncodedPiece]

    @property
    def response_ids(self) -> list[int]:
        return [token_id for _, token_ids in self.pieces for token_id in token_ids]


class Codec:
    """A prompt format with a tokenizer that has the format's `added_tokens`. It can be pickled for a data loader."""

    def __init__(self, prompt_format: PromptFormat, tokenizer: "PreTrainedTokenizerBase") -> None:
        self.format, self.tokenizer = prompt_format, tokenizer
        added_tokens = tokenizer.added_tokens_decoder.values()
        if tokenizer.eos_token_id is None:
            raise PPCLError("The tokenizer has no EOS token. Set `special_tokens.eos_token`.")
        chat = prompt_format.chat
        self.eos_token_id: int = tokenizer.convert_tokens_to_ids(chat.end_token) if chat else tokenizer.eos_token_id
        if missing_tokens := prompt_format.added_tokens.keys() - {token.content for token in added_tokens}:
            raise PPCLError(
                f"The tokenizer lacks the token {min(missing_tokens)}. Use the tokenizer that was saved with the model."
            )
        reserved_tokens = {token.content for token in added_tokens if token.special} | prompt_format.added_tokens.keys()
        self._reserved_token_start = re.compile(f"(?={'|'.join(map(re.escape, reserved_tokens))})(.)")
        self._create_caches()

    def _create_caches(self) -> None:
        self._escape_word = lru_cache(_CACHE_SIZE)(partial(self._reserved_token_start.sub, "\\1\u200b"))
        self.encode_piece = lru_cache(_CACHE_SIZE)(self._tokenize_piece)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the `lru_cache` wrappers, which cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name not in ("_escape_word", "encode_piece")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._create_caches()

    def escape_special_tokens(self, words: Sequence[str]) -> tuple[str, ...]:
        """Insert a zero-width space into each special token or label token that occurs in `words`.

        Escaping the text, and not the token ids, also protects a prompt that an inference server tokenizes.
        """
        return tuple(map(self._escape_word, words))

    def render_prompt(self, words: Sequence[str]) -> str:
        """Return the prompt for normalized `words`, inside the chat template if the format has one."""
        prompt = self.format.prompt(self.escape_special_tokens(words))
        return self.format.chat.wrap_request(prompt) if self.format.chat else prompt

    def encode_prompt(self, words: Sequence[str]) -> list[int]:
        """Tokenize the prompt as one string, exactly as an inference server would."""
        return self.tokenizer(self.render_prompt(words), verbose=False)["input_ids"]

    def encode_example(self, example: Example) -> EncodedExample:
        """Normalize `example`, and tokenize its prompt and its target response.

        Each piece's `word_index` indexes `example.words`, not the normalized words. If the example's slots are
        unknown, the response is truncated before them.
        """
        normalized, word_indices = self.format.normalize_example(example)
        words = normalized.words
        pieces = [
            (
                piece if piece.word_index is None else piece._replace(word_index=word_indices[piece.word_index]),
                self.encode_piece(text),
            )
            for piece, text in self.format.render_response(replace(normalized, words=self.escape_special_tokens(words)))
        ]
        pieces.append((_EOS_PIECE, (self.eos_token_id,)))
        return EncodedExample(self.encode_prompt(words), pieces if example.slots_known else _truncate_at_slots(pieces))

    def compute_max_response_length(self, words: Sequence[str]) -> int:
        """Return the token count of the longest valid response to `words`, including the EOS token."""

        def find_longest_label(labels: Sequence[str]) -> str:
            return max(labels, key=lambda label: len(self.encode_piece(f" {label}")), default="")

        labels = self.format.labels
        slot, intent, domain = map(find_longest_label, (labels.slots, labels.intents, labels.domains))
        spans = tuple(Span(slot, index, index + 1) for index in range(len(words)) if slot)
        example = Example("", self.escape_special_tokens(words), spans, intent, domain)
        return sum(len(self.encode_piece(text)) for _, text in self.format.render_response(example)) + 1

    def parse_response(self, words: Sequence[str], output: str) -> Prediction:
        """Parse `output`, the text generated for `words`. The intent is None if it does not match the format."""
        prediction = self.format.parse_response(self.escape_special_tokens(words), output) or Prediction(())
        return replace(prediction, words=tuple(words), output=output)

    def _tokenize_piece(self, text: str) -> tuple[int, ...]:
        # SentencePiece adds a space at the start of a string. So the piece is tokenized after an anchor that it
        # cannot merge with, and the anchor's tokens are removed.
        anchor = "a" if text[:1].isspace() else "\n"
        anchor_ids, token_ids = self.tokenizer([anchor, anchor + text], add_special_tokens=False)["input_ids"]
        if token_ids[: len(anchor_ids)] != anchor_ids:
            raise PPCLError(f"This tokenizer merges {text!r} with the text before it. Use another base model.")
        return tuple(token_ids[len(anchor_ids) :])


def _truncate_at_slots(pieces: list[EncodedPiece]) -> list[EncodedPiece]:
    """Keep the pieces up to the last intent or domain choice that precedes every slot choice."""
    end = 0
    for index, (piece, _) in enumerate(pieces):
        if isinstance(piece, Choice):
            if piece.field not in ("intent", "domain"):
                break
            end = index + 1
    return pieces[:end]


def align_response_positions(
    clean: EncodedExample, twin: EncodedExample, alignment: Sequence[int | None]
) -> list[tuple[int, int]]:
    """Return the (clean, twin) response positions that JS compares.

    Two pieces are paired if they have the same field, aligned words and the same token ids. `alignment` gives the
    index of the clean word for each word of the twin, or None if there is none.
    """
    clean_starts = _find_piece_starts(clean, None)
    return [
        (clean_starts[key] + offset, twin_start + offset)
        for key, twin_start in _find_piece_starts(twin, alignment).items()
        if key in clean_starts
        for offset in range(len(key.token_ids))
    ]


class _AlignmentKey(NamedTuple):
    field: str
    clean_word_index: int | None
    token_ids: tuple[int, ...]
    # The number of previous pieces whose other fields are equal.
    occurrence: int = 0


def _find_piece_starts(encoded: EncodedExample, alignment: Sequence[int | None] | None) -> dict[_AlignmentKey, int]:
    """Return the first response position of each piece, except for pieces of a word that has no clean word."""
    starts, key_counts, position = {}, Counter[_AlignmentKey](), 0
    for piece, token_ids in encoded.pieces:
        word_index = piece.word_index if alignment is None or piece.word_index is None else alignment[piece.word_index]
        if word_index is not None or piece.word_index is None:
            key = _AlignmentKey(
                piece.field if isinstance(piece, Choice) else type(piece).__name__, word_index, token_ids
            )
            starts[key._replace(occurrence=key_counts[key])] = position
            key_counts[key] += 1
        position += len(token_ids)
    return starts

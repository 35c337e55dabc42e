"""Tokenizing an example and its twin in a prompt format."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from axolotl_ppcl.data import Example
from axolotl_ppcl.prompt_strategies import Choice
from axolotl_ppcl.prompt_strategies.codec import Codec, EncodedExample, align_response_positions
from axolotl_ppcl.utils.errors import PPCLError

from .interfaces import PairDataset, PairEncoder, TokenizedPair

if TYPE_CHECKING:
    from axolotl_ppcl.config.ppcl import JSPairing, PPCLConfig
    from axolotl_ppcl.perturb import Twin

_MAX_SEARCHED_PAIRS = 1000


class SequenceLengthError(PPCLError):
    """An example or a twin has more tokens than `sequence_len`."""


@dataclass(frozen=True)
class PromptPairEncoder:
    """The `PairEncoder` of a causal model."""

    codec: Codec
    config: "PPCLConfig"
    sequence_len: int

    def encode_pair(self, example: Example, twin: "Twin | None") -> TokenizedPair:
        clean, config = encode_within_limit(self.codec, example, self.sequence_len), self.config
        return encode_pair(
            self.codec, clean, len(example.words), twin, config.js_pairing, config.intent_weight, self.sequence_len
        )

    def decode_sequence(self, prompt_ids: list[int], response_ids: list[int]) -> tuple[str, str]:
        return self.codec.tokenizer.decode(prompt_ids), self.codec.tokenizer.decode(response_ids)


def encode_pair(
    codec: Codec,
    clean: EncodedExample,
    word_count: int,
    twin: "Twin | None",
    js_pairing: "JSPairing",
    intent_weight: int,
    sequence_len: int,
) -> TokenizedPair:
    """Encode `twin`, and pair it with its source.

    Args:
        codec: The prompt format and the tokenizer.
        clean: The encoded source example.
        word_count: The source's number of words.
        twin: None gives a pair with the clean term alone.
        js_pairing: As in `PPCLConfig`.
        intent_weight: The loss weight of each intent token.
        sequence_len: The token limit. A longer twin raises `PPCLError`.
    """
    perturbed = encode_within_limit(codec, twin.example, sequence_len) if twin else EncodedExample([], [])
    aligned_positions, is_pooled = [], False
    if twin and perturbed.pieces:
        requests_pooling = js_pairing == "pooled" or (js_pairing == "auto" and len(twin.example.words) != word_count)
        # The mean distribution of a response that stops at its intent is not comparable with a complete response's.
        is_pooled = requests_pooling and twin.example.slots_known
        aligned_positions = [] if is_pooled else align_response_positions(clean, perturbed, twin.alignment)
    return TokenizedPair(
        input_ids=clean.prompt_ids + clean.response_ids,
        response_length=len(clean.response_ids),
        twin_ids=perturbed.prompt_ids + perturbed.response_ids if perturbed.pieces else [],
        twin_response_length=len(perturbed.response_ids),
        aligned_positions=aligned_positions,
        is_pooled=is_pooled,
        token_weights=[
            intent_weight if isinstance(piece, Choice) and piece.field == "intent" else 1
            for piece, token_ids in clean.pieces + perturbed.pieces
            for _ in token_ids
        ],
    )


def encode_within_limit(codec: Codec, example: Example, sequence_len: int) -> EncodedExample:
    """Encode `example`, and raise `PPCLError` if it has more than `sequence_len` tokens."""
    encoded = codec.encode_example(example)
    check_token_count(example, len(encoded.prompt_ids) + len(encoded.response_ids), sequence_len)
    return encoded


def check_token_count(example: Example, token_count: int, sequence_len: int) -> None:
    if token_count > sequence_len:
        subject = "this row" if example.perturbation is None else f"this row's {example.perturbation} twin"
        raise SequenceLengthError(
            f"{example.location}: {subject} has {token_count} tokens, and `sequence_len` is {sequence_len}. "
            "Raise it or shorten the row; PPCL does not truncate."
        )


def render_first_pair(pair_encoder: PairEncoder, pairs: PairDataset) -> str:
    """Decode the first pair that has a twin, or else the first pair."""
    candidates = map(pairs.__getitem__, range(min(len(pairs), _MAX_SEARCHED_PAIRS)))
    pair = next((pair for pair in candidates if pair["twin_ids"]), pairs[0])
    lines = []
    for side, ids, response_length in [
        ("clean", pair["input_ids"], pair["response_length"]),
        ("twin", pair["twin_ids"], pair["twin_response_length"]),
    ]:
        if ids:
            prompt, response = pair_encoder.decode_sequence(ids[:-response_length], ids[-response_length:])
            lines += [f"{side} prompt:   {prompt!r}", f"{side} response: {response!r}"]
    return "\n".join(lines)

"""Tokenizing an example and its twin for the tagger."""

from collections.abc import Sequence
from dataclasses import dataclass

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.data import Example
from axolotl_ppcl.perturb import Twin
from axolotl_ppcl.prompt_strategies.tagger import TaggerCodec, TaggerTarget
from axolotl_ppcl.train.interfaces import TokenizedPair
from axolotl_ppcl.train.pairs import check_token_count


@dataclass(frozen=True)
class TaggerPairEncoder:
    """A `PairEncoder` whose responses are class indices. They are targets only, and never model input."""

    codec: TaggerCodec
    config: PPCLConfig
    sequence_len: int

    def encode_pair(self, example: Example, twin: Twin | None) -> TokenizedPair:
        input_ids, clean_targets = self._encode_within_limit(example)
        twin_ids, twin_targets = self._encode_within_limit(twin.example) if twin else ([], [])
        # A tagger's targets align whatever the word counts, so `auto` never pools.
        is_pooled = twin is not None and twin.example.slots_known and self.config.js_pairing == "pooled"
        aligned_positions = (
            _align_targets(clean_targets, twin_targets, twin.alignment) if twin and not is_pooled else []
        )
        targets = clean_targets + twin_targets
        return TokenizedPair(
            input_ids=input_ids + [target.class_index for target in clean_targets],
            response_length=len(clean_targets),
            twin_ids=twin_ids + [target.class_index for target in twin_targets],
            twin_response_length=len(twin_targets),
            aligned_positions=aligned_positions,
            is_pooled=is_pooled,
            token_weights=[self.config.intent_weight if target.field == "intent" else 1 for target in targets],
            token_indices=[target.token_index for target in targets],
        )

    def decode_sequence(self, prompt_ids: list[int], response_ids: list[int]) -> tuple[str, str]:
        classes = list(self.codec.format.classes)
        return self.codec.tokenizer.decode(prompt_ids), " ".join(classes[index][1] for index in response_ids)

    def _encode_within_limit(self, example: Example) -> tuple[list[int], list[TaggerTarget]]:
        input_ids, targets = self.codec.encode_example(example)
        check_token_count(example, len(input_ids), self.sequence_len)
        return input_ids, targets


def _align_targets(
    clean_targets: Sequence[TaggerTarget], twin_targets: Sequence[TaggerTarget], alignment: Sequence[int | None]
) -> list[tuple[int, int]]:
    """Pair the positions that have the same class and the same source word. No position is in two pairs."""
    clean_positions: dict[tuple[int, int | None], list[int]] = {}
    for position, target in enumerate(clean_targets):
        clean_positions.setdefault((target.class_index, target.word_index), []).append(position)
    aligned_positions = []
    for position, target in enumerate(twin_targets):
        source_index = None if target.word_index is None else alignment[target.word_index]
        if unpaired_positions := clean_positions.get((target.class_index, source_index)):
            aligned_positions.append((unpaired_positions.pop(0), position))
    return aligned_positions

"""Batching and decoding for a causal language model that is already loaded."""

import sys
from collections.abc import Collection, Sequence
from contextlib import nullcontext
from threading import Lock

from transformers import PreTrainedModel

from axolotl_ppcl.data.words import Words
from axolotl_ppcl.inference.backends.placement import compute_max_cache_tokens, is_mutated_by_forward
from axolotl_ppcl.inference.calibration import DecodingResult
from axolotl_ppcl.inference.constraints import ConstrainedDecoder
from axolotl_ppcl.modeling.distributed import DistributedContext
from axolotl_ppcl.prompt_strategies.codec import Codec

from .decoding_loop import run_decoding_loop
from .unconstrained import decode_unconstrained

_DEFAULT_BATCH_SIZE = 512
# A word with more characters than this counts as several when utterances are sorted by length.
_LONG_WORD_CHARACTERS = 16


class CausalBackend:
    """A `Backend` for `model`. `free` and `batch_size` are as in `Predictor`."""

    def __init__(
        self, model: PreTrainedModel, codec: Codec, *, free: bool = False, batch_size: int | None = None
    ) -> None:
        self.model, self.codec, self.format = model, codec, codec.format
        self._is_unconstrained, self._max_batch_size = free, batch_size or _DEFAULT_BATCH_SIZE
        self._max_tokens = getattr(model.config.get_text_config(), "max_position_embeddings", sys.maxsize)
        self._constrained_decoder = ConstrainedDecoder(codec, self._max_tokens)
        self._model_lock = Lock() if is_mutated_by_forward(model) else nullcontext()

    def plan_batches(self, utterances: Collection[Words], distributed: DistributedContext) -> list[list[Words]]:
        """Batch utterances of similar length together, since they finish at about the same step."""
        sorted_utterances, batches, start = sorted(utterances, key=_get_sort_key), [], 0
        max_cache_tokens = min(distributed.all_gather(compute_max_cache_tokens(self.model)))
        while start < len(sorted_utterances):
            batch_size = self._max_batch_size
            # Size the batch for the utterance with the most words, and for the one with the most characters.
            candidates = sorted_utterances[start : start + batch_size]
            for words in {candidates[0], max(candidates, key=_count_characters)}:
                token_count = len(self.codec.encode_prompt(words)) + self.codec.compute_max_response_length(words)
                batch_size = max(1, min(batch_size, max_cache_tokens // min(token_count, self._max_tokens)))
            batches.append(sorted_utterances[start : start + batch_size])
            start += batch_size
        return batches

    def decode_batch(self, batch: Sequence[Words], intent_only: bool) -> list[DecodingResult]:
        with self._model_lock:
            if self._is_unconstrained:
                return list(map(DecodingResult, decode_unconstrained(self.model, self.codec, batch, self._max_tokens)))
            coroutines = [self._constrained_decoder.decode_utterance(words, intent_only) for words in batch]
            return run_decoding_loop(self.model, coroutines)


def _get_sort_key(words: Words) -> tuple[int, Words]:
    return -max(len(words), _count_characters(words) // _LONG_WORD_CHARACTERS), words


def _count_characters(words: Words) -> int:
    return sum(map(len, words))

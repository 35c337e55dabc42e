"""Unconstrained greedy decoding, as an inference server does at temperature 0.

It shares the constrained decoder's loop. `generate` would apply the base model's generation config, and give every
sequence of a batch the same length limit.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from transformers import PreTrainedModel

from axolotl_ppcl.data import Prediction
from axolotl_ppcl.inference.constraints import (
    DecodingCoroutine,
    TokenScores,
    TrieNode,
    reject_long_utterance,
    reject_nonfinite_logits,
)
from axolotl_ppcl.modeling.lm_head import LMHead
from axolotl_ppcl.prompt_strategies.codec import Codec

from .decoding_loop import run_decoding_loop

_ANY_TOKEN = TrieNode()


def decode_unconstrained(
    model: PreTrainedModel, codec: Codec, utterances: Sequence[Sequence[str]], max_tokens: int
) -> list[Prediction]:
    """Generate and parse a response to each utterance. `max_tokens` is the model's context length."""
    coroutines = [_generate_response(codec, words, max_tokens) for words in utterances]
    return run_decoding_loop(model, coroutines, lambda nodes: _ArgmaxScorer())


def _generate_response(codec: Codec, words: Sequence[str], max_tokens: int) -> DecodingCoroutine[Prediction]:
    pending_token_ids = codec.encode_prompt(words)
    prompt_length, output_ids = len(pending_token_ids), list[int]()
    # If the model generates no EOS token, its output is truncated at the length of the longest valid response.
    for _ in range(codec.compute_max_response_length(words)):
        if prompt_length + len(output_ids) > max_tokens:
            return reject_long_utterance(words, max_tokens)
        [token_id], [logit] = yield pending_token_ids, _ANY_TOKEN
        if not np.isfinite(logit):
            return reject_nonfinite_logits(words)
        if token_id == codec.eos_token_id:
            break
        output_ids.append(int(token_id))
        pending_token_ids = output_ids[-1:]
    return codec.parse_response(words, codec.tokenizer.decode(output_ids, clean_up_tokenization_spaces=False))


class _ArgmaxScorer:
    """A `NodeScorer` whose scores hold only the token with the highest logit."""

    def compute_scores(self, hidden_states: Tensor, head: LMHead) -> tuple[Tensor, Tensor]:
        logits, token_ids = head.compute_logits(hidden_states).max(-1, keepdim=True)
        return logits, token_ids

    def split_scores(self, logits: Tensor, token_ids: Tensor) -> list[TokenScores]:
        return list(map(TokenScores, token_ids.cpu().numpy(), logits.cpu().numpy()))

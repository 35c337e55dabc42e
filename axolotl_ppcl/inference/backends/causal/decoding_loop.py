"""Running a batch of decoding coroutines on a causal language model.

Each forward pass takes the same number of tokens from every coroutine. All sequences therefore have the same length,
and need no padding or mask, whatever the model's attention type. Coroutines whose tokens so far are equal share one
sequence of the batch, and the LM head computes only the logits of tokens that some coroutine may select.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from axolotl_ppcl.inference.backends.placement import get_input_device
from axolotl_ppcl.inference.constraints import DecodingCoroutine, TokenScores, TrieNode
from axolotl_ppcl.modeling.lm_head import LMHead, patch_lm_head

from .kv_cache import preallocate_kv_cache

# Enough tokens to saturate a processor, while each activation still fits in its cache.
_MAX_TOKENS_PER_PASS = 2048
# The fixed cost of a forward pass, which reads every weight, as an equivalent number of tokens.
_PASS_COST = 32


@dataclass
class _Request:
    """The state of one coroutine."""

    coroutine: DecodingCoroutine[Any]
    # The tokens that the model has yet to consume, and the trie node that follows them.
    pending_token_ids: list[int] = field(init=False)
    node: TrieNode = field(init=False)
    # The index of this request's sequence in the latest forward pass, and so in the KV cache.
    batch_index: int = 0
    result: Any = None

    def resume_coroutine(self, scores: TokenScores | None) -> None:
        try:
            self.pending_token_ids, self.node = next(self.coroutine) if scores is None else self.coroutine.send(scores)
        except StopIteration as stop:
            self.result = stop.value


class _BatchEntry(NamedTuple):
    """One sequence of a forward pass: the sequence in the KV cache that it extends, and its new tokens."""

    cache_index: int
    token_ids: tuple[int, ...]


class NodeScorer(Protocol):
    """Computes the scores for the trie nodes of one forward pass."""

    def compute_scores(self, hidden_states: Tensor, head: LMHead) -> tuple[Tensor, Tensor]:
        """The `HeadCallback`. `hidden_states` has shape [node_count, hidden_size]."""

    def split_scores(self, first_result: Tensor, second_result: Tensor, /) -> list[TokenScores]:
        """Convert the results of `compute_scores` to one `TokenScores` for each node."""


class _TrieScorer:
    def __init__(self, nodes: Sequence[TrieNode]) -> None:
        self._nodes = nodes
        self._token_ids = np.array(sorted({token_id for node in set(nodes) for token_id in node.children}), np.int64)

    def compute_scores(self, hidden_states: Tensor, head: LMHead) -> tuple[Tensor, Tensor]:
        """Return the logits of all nodes' children, and the whole vocabulary's log-probabilities at terminal nodes."""
        logits = head.compute_logits(hidden_states, torch.from_numpy(self._token_ids))
        terminal_indices = [index for index, node in enumerate(self._nodes) if node.is_terminal]
        if not terminal_indices:
            return logits, logits[:0]
        return logits, head.compute_logits(hidden_states[terminal_indices]).log_softmax(-1)

    def split_scores(self, logits: Tensor, log_probs: Tensor) -> list[TokenScores]:
        all_token_ids, terminal_log_probs = np.arange(log_probs.shape[1]), iter(log_probs.cpu().numpy())
        return [
            TokenScores(all_token_ids, next(terminal_log_probs))
            if node.is_terminal
            else TokenScores(self._token_ids, node_logits)
            for node, node_logits in zip(self._nodes, logits.cpu().numpy(), strict=True)
        ]


# Not `inference_mode`: during validation, a sharded engine would keep inference tensors and use them in training.
@torch.no_grad()
def run_decoding_loop[Result](
    model: PreTrainedModel,
    coroutines: Sequence[DecodingCoroutine[Result]],
    create_scorer: Callable[[Sequence[TrieNode]], NodeScorer] = _TrieScorer,
) -> list[Result]:
    """Run `coroutines` to completion as one batch, and return their results in order."""
    active_requests = requests = [_Request(coroutine) for coroutine in coroutines]
    for request in requests:
        request.resume_coroutine(None)
    cache = None
    while active_requests := [request for request in active_requests if request.result is None]:
        step_length = _choose_step_length(active_requests)
        entries = _build_step_batch(active_requests, step_length)
        if cache is not None:
            cache.reorder_cache(torch.tensor([entry.cache_index for entry in entries]))

        ready_requests = [request for request in active_requests if not request.pending_token_ids]
        scorer = create_scorer([request.node for request in ready_requests])
        last_positions = [(request.batch_index + 1) * step_length - 1 for request in ready_requests]
        positions = torch.tensor(last_positions, dtype=torch.long)
        input_ids = torch.tensor([entry.token_ids for entry in entries], device=get_input_device(model))
        with patch_lm_head(model, positions, scorer.compute_scores, is_loss=False) as get_results:
            output = model(input_ids=input_ids, past_key_values=cache, use_cache=True)
        for request, scores in zip(ready_requests, scorer.split_scores(*get_results(output)), strict=True):
            request.resume_coroutine(scores)
        if cache is None:
            preallocate_kv_cache(cache := output.past_key_values, len(active_requests))
    return [request.result for request in requests]


def _choose_step_length(requests: Sequence[_Request]) -> int:
    """Return the number of tokens per sequence for the next forward pass.

    It is at most the length of the shortest `pending_token_ids`. It is cut where a shared prefix ends, if deduplicating
    that prefix saves at least `_PASS_COST` tokens.
    """

    def count_sequences(step_length: int) -> int:
        return len({(request.batch_index, *request.pending_token_ids[:step_length]) for request in requests})

    max_length = min(len(request.pending_token_ids) for request in requests)
    batch_size = count_sequences(step_length := 1)
    while step_length < max_length and batch_size * (step_length + 1) <= _MAX_TOKENS_PER_PASS:
        next_batch_size = count_sequences(step_length + 1)
        if next_batch_size > batch_size and (len(requests) - batch_size) * step_length >= _PASS_COST:
            break
        step_length, batch_size = step_length + 1, next_batch_size
    return step_length


def _build_step_batch(requests: Sequence[_Request], step_length: int) -> list[_BatchEntry]:
    """Move `step_length` pending tokens of each request into a deduplicated batch, and update its `batch_index`."""
    request_entries = [
        _BatchEntry(request.batch_index, tuple(request.pending_token_ids[:step_length])) for request in requests
    ]
    entries = _order_by_cache_index(dict.fromkeys(request_entries))
    batch_indices = {entry: index for index, entry in enumerate(entries)}
    for request, entry in zip(requests, request_entries, strict=True):
        request.batch_index = batch_indices[entry]
        del request.pending_token_ids[:step_length]
    return entries


def _order_by_cache_index(entries: Collection[_BatchEntry]) -> list[_BatchEntry]:
    """Put as many entries as possible at their `cache_index`, so that reordering the KV cache copies the least."""
    unmoved_entries = {entry.cache_index: entry for entry in entries if entry.cache_index < len(entries)}
    moved_entries = (entry for entry in entries if unmoved_entries.get(entry.cache_index) != entry)
    return [unmoved_entries.get(index) or next(moved_entries) for index in range(len(entries))]

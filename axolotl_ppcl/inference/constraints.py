"""Constrained greedy decoding of one utterance, for any engine. Scores are requested only where a trie branches."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from axolotl_ppcl.data import Prediction
from axolotl_ppcl.prompt_strategies import Choice
from axolotl_ppcl.prompt_strategies.codec import Codec
from axolotl_ppcl.prompt_strategies.pieces import ScriptRunner

from .calibration import DecodingResult

# Yields the next input token ids and the trie node that follows them, and is sent the scores at that node.
type DecodingCoroutine[Result] = Generator[tuple[list[int], "TrieNode"], "TokenScores", Result]

_MIN_PROBABILITY = 1e-300


class TokenScores(NamedTuple):
    """The logits of `token_ids`, which are sorted.

    At a terminal node, these are the log-probabilities of the whole vocabulary. Stopping there adds no input token, so
    the next choice reuses them.
    """

    token_ids: np.ndarray
    values: np.ndarray


@dataclass(eq=False)
class TrieNode:
    """A node of the trie over the token ids of a choice's options."""

    children: dict[int, "TrieNode"] = field(default_factory=dict)
    # Whether an option ends here. `value` is then that option's value.
    is_terminal: bool = False
    value: Any = None

    @cached_property
    def branch_values(self) -> list[Any]:
        """For each alternative of `select_token`, the one option that it leads to, or None if there are several."""
        return [child._get_only_value() for child in self.children.values()] + [self.value] * self.is_terminal

    def _get_only_value(self) -> Any:
        return self.branch_values[0] if len(self.branch_values) == 1 else None

    def select_token(self, scores: TokenScores) -> tuple[int | None, np.ndarray]:
        """Return the best child's token id, or None to stop here, and each alternative's logit minus the best."""
        logits = scores.values[scores.token_ids.searchsorted(list(self.children))].astype(np.float64)
        if self.is_terminal:
            # `time` is a prefix of `time_zone`. Stopping has the probability of all tokens that are not children.
            logits = np.append(logits, np.log(max(1 - np.exp(logits).sum(), _MIN_PROBABILITY)))
        best_index = int(logits.argmax())
        return [*self.children, None][best_index], logits - logits[best_index]


class ConstrainedDecoder:
    """Creates decoding coroutines for a format, and caches the tries of its choices. Threads may share one."""

    def __init__(self, codec: Codec, max_tokens: int) -> None:
        self.codec, self.max_tokens = codec, max_tokens
        self._tries: dict[tuple[tuple[Any, str], ...], TrieNode] = {}

    def decode_utterance(self, words: Sequence[str], intent_only: bool = False) -> DecodingCoroutine[DecodingResult]:
        """Decode the response to normalized `words`. With `intent_only`, stop after the intent."""
        runner = ScriptRunner(self.codec.format.response(self.codec.escape_special_tokens(words)))
        pending_token_ids = self.codec.encode_prompt(words)
        consumed_token_count, intent_logits, intent_names, word_logits = 0, [], [], []
        for piece in runner:
            if not isinstance(piece, Choice):
                pending_token_ids += self.codec.encode_piece(piece.text)
                continue
            node, choice_logits = self._get_trie(piece), []
            while node.children:
                token_id: int | None = next(iter(node.children))
                if len(node.children) > 1 or node.is_terminal:
                    if pending_token_ids:
                        consumed_token_count += len(pending_token_ids)
                        if consumed_token_count > self.max_tokens:
                            return DecodingResult(reject_long_utterance(words, self.max_tokens))
                        scores = yield pending_token_ids, node
                        if not np.isfinite(scores.values.max()):
                            return DecodingResult(reject_nonfinite_logits(words))
                        pending_token_ids = []
                    token_id, relative_logits = node.select_token(scores)
                    choice_logits.append(relative_logits)
                    if piece.field == "intent":
                        intent_names.append(node.branch_values)
                if token_id is None:
                    break
                pending_token_ids.append(token_id)
                node = node.children[token_id]
            runner.set_choice(piece, node.value)
            if piece.field == "intent":
                intent_logits = choice_logits
                if intent_only:
                    return DecodingResult(Prediction(tuple(words), intent=node.value), intent_logits, (), intent_names)
            word_logits.append(({piece.word_index, node.value if piece.field == "next_slot" else None}, choice_logits))
        prediction = runner.to_prediction(words)
        # A span depends on the choices for its words, and for the next word, which could have extended it.
        slot_logits = [
            [
                relative_logits
                for word_indices, choice_logits in word_logits
                if not word_indices.isdisjoint(range(start, end + 1))
                for relative_logits in choice_logits
            ]
            for _, start, end in prediction.spans
        ]
        return DecodingResult(prediction, intent_logits, slot_logits, intent_names)

    def _get_trie(self, choice: Choice) -> TrieNode:
        options = tuple(choice.options.items())
        if options not in self._tries:
            self._tries[options] = self._build_trie(choice)
        return self._tries[options]

    def _build_trie(self, choice: Choice) -> TrieNode:
        root = TrieNode()
        for value, text in choice.options.items():
            node = root
            for token_id in self.codec.encode_piece(text):
                node = node.children.setdefault(token_id, TrieNode())
            node.is_terminal, node.value = True, value
        return root


def reject_long_utterance(words: Sequence[str], max_tokens: int) -> Prediction:
    error = (
        f"this utterance ({len(words)} words) is too long for the model's {max_tokens} positions. "
        "Split it; PPCL never truncates an utterance."
    )
    return Prediction(tuple(words), error=error)


def reject_nonfinite_logits(words: Sequence[str]) -> Prediction:
    error = (
        "the model's logits are NaN or infinite: its activations overflowed, or its training diverged. "
        "Set PPCL_BF16=0 to run it in fp32, or train it again."
    )
    return Prediction(tuple(words), error=error)

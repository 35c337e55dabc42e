"""A black-box adversarial attack: greedy search for the fewest edits that change an utterance's predicted intent.

All examples advance together, so the model gets full batches in which one example's queries share a prefix.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from axolotl_ppcl.data import Example, Prediction
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.inference.protocols import IntentSlotModel
from axolotl_ppcl.perturb.config import PerturbationConfig
from axolotl_ppcl.perturb.edits import Edit, apply_edits
from axolotl_ppcl.perturb.filters.semantic import SemanticFilter

from .batching import predict_intents

# For each example. A small number wastes few queries after one has succeeded.
_CANDIDATES_PER_BATCH = 3
# The expected log-odds drop of each further candidate for a word, as a fraction of the previous candidate's.
_DECAY_RATE = 0.8
# The expected log-odds drop at a word whose deletion had no effect.
_MIN_EXPECTED_DROP = 0.5
# An edit is pruned unless `_PRUNING_FACTOR` times its expected drop, at each remaining step, would lower the log-odds
# to `_LOG_ODDS_MARGIN`.
_PRUNING_FACTOR, _LOG_ODDS_MARGIN = 2.0, 1.0

type Edits = tuple[Edit, ...]


class QueryResult(NamedTuple):
    edits: Edits
    twin: Example
    prediction: Prediction

    @property
    def is_successful(self) -> bool:
        return self.prediction.intent != self.twin.intent

    @property
    def log_odds(self) -> float:
        return compute_log_odds(self.twin.intent, self.prediction)

    def get_sort_key(self) -> tuple[bool, float]:
        """Successful attacks sort first, then by ascending log-odds of the gold intent."""
        return not self.is_successful, self.log_odds


class AttackTarget(NamedTuple):
    """An example whose intent the model predicts correctly."""

    example: Example
    prediction: Prediction
    # By word index: the drop in the intent's log-odds when that word is deleted. `measure_word_importance` fills it.
    word_importance: dict[int, float]


def compute_log_odds(intent: str, prediction: Prediction) -> float:
    """Return the log-odds of `intent`, or an upper bound on them if `prediction` has another intent."""
    confidence = prediction.confidence or 0
    probability = confidence if prediction.intent == intent else min(confidence, 1 - confidence)
    return math.log(max(probability, 1e-15) / max(1 - probability, 1e-15))


def select_targets(model: IntentSlotModel, examples: Sequence[Example]) -> list[AttackTarget]:
    """Return a target for each of `examples` whose intent `model` predicts correctly."""
    predictions = model.answer([example.words for example in examples], intent_only=True)
    return [
        AttackTarget(example, prediction, {})
        for example, prediction in zip(examples, predictions, strict=True)
        if prediction.intent == example.intent
    ]


def measure_word_importance(model: IntentSlotModel, target_words: Iterable[tuple[AttackTarget, int]]) -> None:
    """Store the leave-one-out importance of each (target, word index) in the target, unless it is already there."""
    pending = [(target, index) for target, index in target_words if index not in target.word_importance]
    utterances = [target.example.words[:index] + target.example.words[index + 1 :] for target, index in pending]
    predictions = model.answer(utterances, "importance", intent_only=True)
    for (target, index), prediction in zip(pending, predictions, strict=True):
        clean_log_odds = compute_log_odds(target.example.intent, target.prediction)
        target.word_importance[index] = clean_log_odds - compute_log_odds(target.example.intent, prediction)


@dataclass
class AttackState:
    """The search state of one example. Each `propose_*` method charges its result to `remaining_query_count`."""

    target: AttackTarget
    candidates: Sequence[Edit]
    remaining_query_count: int
    best: QueryResult = field(init=False)
    # The best result of the previous steps. Each query of the current step adds one edit to it.
    _base: QueryResult = field(init=False)
    # The number of queries that the current step must leave for later steps.
    _reserved_query_count: int = 0
    # The drop that each edit caused when it was last queried.
    _log_odds_drops: dict[Edit, float] = field(default_factory=dict)
    _queried_edit_sets: set[frozenset[Edit]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.best = self._base = QueryResult((), self.target.example, self.target.prediction)

    def propose_word_deletions(self) -> list[int]:
        """Return the indices of words that a candidate could change, for at most half of the remaining queries."""
        editable_indices = sorted({index for edit in self.candidates for index in range(edit.start, edit.end)})
        indices = editable_indices[: self.remaining_query_count // 2]
        self.remaining_query_count -= len(indices)
        return indices

    def begin_step(self, is_last: bool) -> None:
        """A step may use half of the remaining queries. The last may use all but those of `propose_reductions`."""
        self._base = self.best
        self._reserved_query_count = len(self.best.edits) if is_last else self.remaining_query_count // 2

    def propose_extensions(self, remaining_step_count: int) -> list[Edits]:
        """Return the base edits plus one candidate each, by descending expected drop."""
        if self.best.is_successful:
            return []
        min_drop = (self._base.log_odds - _LOG_ODDS_MARGIN) / (_PRUNING_FACTOR * remaining_step_count)
        base_edits = self._base.edits
        proposals = (
            (*base_edits, edit)
            for edit, drop in sorted(self._estimate_drops().items(), key=lambda entry: -entry[1])
            if drop >= min_drop and not any(map(edit.overlaps_edit, base_edits))
        )
        step_query_count = self.remaining_query_count - self._reserved_query_count
        return self._charge_queries(proposals, min(_CANDIDATES_PER_BATCH, step_query_count))

    def propose_reductions(self) -> list[Edits]:
        """Return the best edits minus one edit each."""
        edits = self.best.edits
        proposals = (edits[:index] + edits[index + 1 :] for index in range(len(edits)) if len(edits) > 1)
        return self._charge_queries(proposals, len(edits))

    def rank_improvements(self, results: Sequence[QueryResult]) -> list[QueryResult]:
        """Return the `results` that improve on `best`, best first. Any successful reduction is an improvement."""
        if self.best.is_successful:
            return [result for result in results if result.is_successful]
        self._log_odds_drops |= {result.edits[-1]: self._base.log_odds - result.log_odds for result in results}
        improvements = [result for result in results if result.is_successful or result.log_odds < self.best.log_odds]
        return sorted(improvements, key=QueryResult.get_sort_key)

    def _estimate_drops(self) -> dict[Edit, float]:
        """Estimate an unqueried edit's drop from its words' importance, and from other edits with the same `start`."""
        max_drop_by_start, candidate_count_by_start = defaultdict[int, float](float), Counter[int]()
        for edit, drop in self._log_odds_drops.items():
            max_drop_by_start[edit.start] = max(max_drop_by_start[edit.start], drop)
        expected_drops = dict(self._log_odds_drops)
        for edit in self.candidates:
            importance = [self.target.word_importance.get(index, 0) for index in range(edit.start, edit.end)]
            max_drop = max([_MIN_EXPECTED_DROP, max_drop_by_start[edit.start], *importance])
            expected_drops.setdefault(edit, max_drop * _DECAY_RATE ** candidate_count_by_start[edit.start])
            candidate_count_by_start[edit.start] += 1
        return expected_drops

    def _charge_queries(self, proposals: Iterable[Edits], max_count: int) -> list[Edits]:
        """Return up to `max_count` of the `proposals` that were not queried before, within the budget."""
        new_proposals = (edits for edits in proposals if frozenset(edits) not in self._queried_edit_sets)
        selected = list(islice(new_proposals, max(0, min(max_count, self.remaining_query_count))))
        self._queried_edit_sets.update(map(frozenset, selected))
        self.remaining_query_count -= len(selected)
        return selected


class GreedySearch:
    def __init__(self, model: IntentSlotModel, config: PerturbationConfig) -> None:
        self.model, self.config, self._semantic_filter = model, config, SemanticFilter(config)

    def run_attacks(self, states: Sequence[AttackState]) -> None:
        """Add one edit a step, up to `max_words`, then remove the edits that a success does not need."""
        target_words = [(state.target, index) for state in states for index in state.propose_word_deletions()]
        measure_word_importance(self.model, target_words)
        for remaining_step_count in range(self.config.max_words, 0, -1):
            for state in states:
                state.begin_step(is_last=remaining_step_count == 1)
            while any(proposals := [state.propose_extensions(remaining_step_count) for state in states]):
                self._update_states(states, proposals)
        successful_states = [state for state in states if state.best.is_successful]
        while any(proposals := [state.propose_reductions() for state in successful_states]):
            self._update_states(successful_states, proposals)

    def query_model(self, examples: Sequence[Example], proposals: Sequence[Sequence[Edits]]) -> list[list[QueryResult]]:
        """Return a result for each proposal. `proposals` has one sequence for each of `examples`."""
        twin_groups = [
            [apply_edits(example, edits).example for edits in example_proposals]
            for example, example_proposals in zip(examples, proposals, strict=True)
        ]
        utterance_groups = [[twin.words for twin in twins] for twins in twin_groups]
        predictions = predict_intents(self.model, utterance_groups, self.config.kind)
        return [list(map(QueryResult, *fields)) for fields in zip(proposals, twin_groups, predictions, strict=True)]

    def find_first_accepted(
        self, examples: Sequence[Example], ranked_utterances: Sequence[Sequence[Words]]
    ) -> dict[int, int]:
        """Map each example's index to the rank of its first utterance that passes the semantic filter, if any does.

        The filter costs more than the model, so it checks an utterance only after rejecting those of a better rank.
        """
        accepted_ranks, pending_indices = dict[int, int](), list(range(len(examples)))
        for rank in range(self.config.attempts):
            pending_indices = [index for index in pending_indices if rank < len(ranked_utterances[index])]
            pairs = [(examples[index].words, ranked_utterances[index][rank]) for index in pending_indices]
            rejections = self._semantic_filter.find_rejections(pairs)
            accepted_ranks |= {
                index: rank for pair_index, index in enumerate(pending_indices) if pair_index not in rejections
            }
            pending_indices = [pending_indices[pair_index] for pair_index in rejections]
        return accepted_ranks

    def _update_states(self, states: Sequence[AttackState], proposals: Sequence[Sequence[Edits]]) -> None:
        examples = [state.target.example for state in states]
        improvements = list(map(AttackState.rank_improvements, states, self.query_model(examples, proposals)))
        ranked_utterances = [[result.twin.words for result in results] for results in improvements]
        for index, rank in self.find_first_accepted(examples, ranked_utterances).items():
            states[index].best = improvements[index][rank]

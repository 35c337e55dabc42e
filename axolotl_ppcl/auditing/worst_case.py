"""The attack success rate of a perturbation, against a baseline of random edits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from statistics import mean

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.eval.breakdown import find_changed_words
from axolotl_ppcl.inference.protocols import IntentSlotModel
from axolotl_ppcl.perturb import PerturbationConfig, TwinGenerator
from axolotl_ppcl.perturb.edits import UNKNOWN_WORD, Edit, EditPerturbation, apply_edits
from axolotl_ppcl.perturb.kinds import create_perturbation
from axolotl_ppcl.perturb.twin import SampleSeed

from .attack import AttackState, AttackTarget, Edits, GreedySearch, QueryResult, measure_word_importance
from .batching import predict_intents
from .proportion import Proportion

# `propose_edits` returns one edit for each position, so an example's candidates are the union of this many calls.
_PROPOSAL_ROUND_COUNT = 8


@dataclass(frozen=True)
class AdversarialExample:
    id: str
    words: Words
    word_importance: list[float]
    intent: str
    twin_words: Words
    edit_count: int
    predicted_intent: str | None
    confidence: float | None


@dataclass(frozen=True)
class SuccessRates:
    """The fractions of correct intents that adversarial edits and random edits change."""

    # None for a perturbation whose twins do not decompose into edits.
    max_edit_count: int | None
    adversarial: Proportion
    random: Proportion


@dataclass(frozen=True)
class WorstCase:
    # The attacked examples: those with a correct clean intent and at least one candidate.
    row_count: int
    mean_query_count: float
    # By ascending `max_edit_count`.
    success_rates: list[SuccessRates]
    # By ascending `edit_count`, then by descending confidence.
    adversarial_examples: list[AdversarialExample]


class Adversary:
    """Attacks a model with one perturbation.

    Args:
        model: The model to attack.
        config: The perturbation. One that proposes separate edits gets a greedy search. For any other, the attack is
            the worst of `config.attempts` twins.
        corpus: The examples that the perturbation may draw on, including every target.
        query_budget: The maximum number of queries for each target, including its clean prediction.
        seed: Seeds the candidates and the random baseline.
    """

    def __init__(
        self,
        model: IntentSlotModel,
        config: PerturbationConfig,
        corpus: Sequence[Example],
        query_budget: int,
        seed: int,
    ) -> None:
        self.model, self.config, self.corpus = model, config, corpus
        self.query_budget, self.seed = query_budget, seed
        self._search = GreedySearch(model, config)
        perturbation = create_perturbation(config, corpus) if len(config.steps) == 1 else None
        self._edit_perturbation = (
            perturbation if isinstance(perturbation, EditPerturbation) and perturbation.max_edits else None
        )

    def measure_worst_case(self, targets: Sequence[AttackTarget]) -> tuple[WorstCase, list[Example]]:
        """Return the attack's statistics, and the twins on which it succeeded."""
        if self._edit_perturbation:
            states = self.search_edits(targets)
            rates = [self._measure_success_rates(states, count) for count in range(1, self.config.max_words + 1)]
        else:
            states, random_rate = self._select_worst_twins(targets)
            adversarial_rate = Proportion.from_flags(state.best.is_successful for state in states)
            rates = [SuccessRates(None, adversarial_rate, random_rate)]
        successes = [state for state in states if state.best.is_successful]
        measure_word_importance(
            self.model,
            [(state.target, index) for state in successes for index in range(len(state.target.example.words))],
        )
        adversarial_examples = sorted(
            map(_build_adversarial_example, successes),
            key=lambda example: (example.edit_count, -(example.confidence or 0)),
        )
        mean_query_count = mean(self.query_budget - state.remaining_query_count for state in states) if states else 0
        worst_case = WorstCase(len(states), mean_query_count, rates, adversarial_examples)
        return worst_case, list(map(self._build_twin, successes))

    def find_adversarial_twins(self, targets: Sequence[AttackTarget]) -> list[Example]:
        """Return the twins on which the attack succeeds, without the cost of its statistics."""
        states = self.search_edits(targets) if self._edit_perturbation else self._select_worst_twins(targets)[0]
        return [self._build_twin(state) for state in states if state.best.is_successful]

    def search_edits(self, targets: Sequence[AttackTarget]) -> list[AttackState]:
        """Run the greedy search, and return the final state of each target that has candidates."""
        # The clean prediction used one query.
        states = [
            AttackState(target, candidates, self.query_budget - 1)
            for target in targets
            if (candidates := self.collect_candidates(target.example))
        ]
        self._search.run_attacks(states)
        return states

    def collect_candidates(self, example: Example) -> list[Edit]:
        """Return distinct edits. Those that erase a word are excluded: the search would erase the meaning with them."""
        if not self._edit_perturbation:
            return []
        rngs = [SampleSeed(str(self.seed), 0, attempt).create_rng(example) for attempt in range(_PROPOSAL_ROUND_COUNT)]
        proposals = (edit for rng in rngs for edit in self._edit_perturbation.propose_edits(example, rng))
        return [
            edit
            for edit in dict.fromkeys(edit._replace(words=tuple(edit.words)) for edit in proposals)
            if edit.words and UNKNOWN_WORD not in edit.words and edit.words != example.words[edit.start : edit.end]
        ]

    def _measure_success_rates(self, states: Sequence[AttackState], max_edit_count: int) -> SuccessRates:
        """The random baseline has the same candidates and filter, and applies `max_edit_count` edits where they fit."""
        examples, proposals, utterance_groups = [state.target.example for state in states], [], []
        for state, example in zip(states, examples, strict=True):
            rng = SampleSeed(str(self.seed), max_edit_count, 0).create_rng(example)
            attempts = [_sample_edits(state.candidates, max_edit_count, rng) for _ in range(self.config.attempts)]
            proposals.append(attempts)
            utterance_groups.append([apply_edits(example, edits).example.words for edits in attempts])
        accepted_ranks = self._search.find_first_accepted(examples, utterance_groups)
        random_results = self._search.query_model(
            [examples[index] for index in accepted_ranks],
            [[proposals[index][rank]] for index, rank in accepted_ranks.items()],
        )
        return SuccessRates(
            max_edit_count,
            Proportion.from_flags(
                state.best.is_successful and len(state.best.edits) <= max_edit_count for state in states
            ),
            Proportion.from_flags(result.is_successful for [result] in random_results),
        )

    def _select_worst_twins(self, targets: Sequence[AttackTarget]) -> tuple[list[AttackState], Proportion]:
        """Return a state for each target with twins, and the random baseline: the success rate of the first twins."""
        generated = TwinGenerator(self.corpus, [self.config]).generate_twins(
            [target.example for target in targets], self.seed, min(self.config.attempts, self.query_budget)
        )
        target_twins = [
            (target, [twin.example for twin in twins])
            for target, twins in zip(targets, generated, strict=True)
            if twins
        ]
        utterance_groups = [[twin.words for twin in twins] for _, twins in target_twins]
        prediction_groups = predict_intents(self.model, utterance_groups, self.config.kind)
        states, is_first_successful = [], []
        for (target, twins), predictions in zip(target_twins, prediction_groups, strict=True):
            results = [QueryResult((), twin, prediction) for twin, prediction in zip(twins, predictions, strict=True)]
            states.append(state := AttackState(target, (), self.query_budget - len(results)))
            state.best = min(results, key=QueryResult.get_sort_key)
            is_first_successful.append(results[0].is_successful)
        return states, Proportion.from_flags(is_first_successful)

    def _build_twin(self, state: AttackState) -> Example:
        source_id, kind = state.target.example.id, self.config.kind
        return replace(state.best.twin, id=f"{source_id}:{kind}:worst", source_id=source_id, perturbation=kind)


def _sample_edits(candidates: Sequence[Edit], max_count: int, rng: Random) -> Edits:
    """Sample non-overlapping edits, uniformly over word ranges and then over each range's candidates."""
    candidates_by_range = defaultdict(list)
    for edit in candidates:
        candidates_by_range[edit.start, edit.end].append(edit)
    selected: list[Edit] = []
    for edit in map(rng.choice, rng.sample(list(candidates_by_range.values()), len(candidates_by_range))):
        if len(selected) < max_count and not any(map(edit.overlaps_edit, selected)):
            selected.append(edit)
    return tuple(selected)


def _build_adversarial_example(state: AttackState) -> AdversarialExample:
    (example, _, word_importance), (edits, twin, prediction) = state.target, state.best
    edit_count = len(edits) or max(
        len(find_changed_words(twin.words, example.words)), len(find_changed_words(example.words, twin.words))
    )
    return AdversarialExample(
        id=example.id,
        words=example.words,
        word_importance=[word_importance[index] for index in range(len(example.words))],
        intent=example.intent,
        twin_words=twin.words,
        edit_count=edit_count,
        predicted_intent=prediction.intent,
        confidence=prediction.confidence,
    )

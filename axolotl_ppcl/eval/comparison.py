"""Comparing a model with its baseline on the clean examples, as for a new release."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from axolotl_ppcl.data import Labels

from .breakdown import Outcome, compute_accuracy_by_intent
from .schema import StoredBrokenRow, StoredComparison, StoredIntentComparison, StoredLabelChanges
from .scoring import Scores, score_difference


@dataclass(frozen=True)
class Comparison:
    """`outcomes` and `baseline_outcomes` have the same examples. A prediction is correct if it is an exact match."""

    outcomes: Sequence[Outcome]
    baseline_outcomes: Sequence[Outcome]
    # None if the model's label set is unknown.
    labels: Labels | None
    baseline_labels: Labels | None
    seed: int

    @cached_property
    def difference(self) -> Scores:
        """The model's score minus the baseline's, by metric."""
        return score_difference(
            [example for example, _ in self.outcomes],
            [prediction for _, prediction in self.outcomes],
            [prediction for _, prediction in self.baseline_outcomes],
            seed=self.seed,
        )

    @cached_property
    def regression_candidates(self) -> list[Outcome]:
        """The model's outcomes on the examples that the baseline predicts correctly."""
        pairs = zip(self.outcomes, self.baseline_outcomes, strict=True)
        return [outcome for outcome, baseline_outcome in pairs if baseline_outcome.is_exact_match]

    @cached_property
    def broken(self) -> list[Outcome]:
        """The model's outcomes on the examples that only the baseline predicts correctly."""
        return [outcome for outcome in self.regression_candidates if not outcome.is_exact_match]

    @property
    def fixed_count(self) -> int:
        """The number of examples that only the model predicts correctly."""
        pairs = zip(self.outcomes, self.baseline_outcomes, strict=True)
        return sum(outcome.is_exact_match and not baseline.is_exact_match for outcome, baseline in pairs)

    @property
    def regression_rate(self) -> float | None:
        return len(self.broken) / len(self.regression_candidates) if self.regression_candidates else None

    @property
    def accuracy_by_intent(self) -> dict[str, StoredIntentComparison]:
        """Intents are sorted by their change in correct rows, the largest loss first."""
        baseline_scores = compute_accuracy_by_intent(self.baseline_outcomes)
        by_intent = {
            intent: StoredIntentComparison(rows=support, model=accuracy, baseline=baseline_scores[intent].score)
            for intent, (support, accuracy) in compute_accuracy_by_intent(self.outcomes).items()
        }
        return dict(
            sorted(by_intent.items(), key=lambda item: round(item[1].rows * (item[1].model - item[1].baseline)))
        )

    @property
    def label_changes(self) -> StoredLabelChanges | None:
        if self.labels is None or self.baseline_labels is None:
            return None
        return StoredLabelChanges(
            intents_added=sorted({*self.labels.intents} - {*self.baseline_labels.intents}),
            intents_removed=sorted({*self.baseline_labels.intents} - {*self.labels.intents}),
            slots_added=sorted({*self.labels.slots} - {*self.baseline_labels.slots}),
            slots_removed=sorted({*self.baseline_labels.slots} - {*self.labels.slots}),
        )

    def build_note(self) -> str:
        note = (
            f"difference: model minus baseline. {len(self.broken):,} of the baseline's "
            f"{len(self.regression_candidates):,} correct rows broke, and {self.fixed_count:,} were fixed."
        )
        changes = [f"{key.replace('_', ' ')}: {len(names):,}" for key, names in self.label_changes or () if names]
        return f"{note} {', '.join(changes).capitalize()}." if changes else note

    def to_stored(self) -> StoredComparison:
        return StoredComparison(
            difference=self.difference,
            by_intent=self.accuracy_by_intent,
            labels=self.label_changes,
            baseline_correct_rows=len(self.regression_candidates),
            broken_rows=len(self.broken),
            fixed_rows=self.fixed_count,
            regression_rate=self.regression_rate,
            broken=[
                StoredBrokenRow(id=example.id, text=example.text, intent=example.intent, predicted=prediction.intent)
                for example, prediction in self.broken
            ],
        )

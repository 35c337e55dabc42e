"""Error analysis by intent, by slot and by example."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from axolotl_ppcl.data import Example, Prediction
from axolotl_ppcl.data.words import split_words

from .scoring import find_source_indices, is_exact_match


class LabelScore(NamedTuple):
    support: int
    score: float


class Outcome(NamedTuple):
    example: Example
    prediction: Prediction

    @property
    def is_intent_correct(self) -> bool:
        return self.prediction.intent == self.example.intent

    @property
    def is_exact_match(self) -> bool:
        return is_exact_match(self.example, self.prediction)


def pair_with_sources(clean: Sequence[Outcome], perturbed: Sequence[Outcome]) -> list[tuple[Outcome, Outcome]]:
    """Return a (source, twin) pair for each of `perturbed`."""
    source_indices = find_source_indices([source.example for source in clean], [twin.example for twin in perturbed])
    return [(clean[index], twin) for index, twin in zip(source_indices, perturbed, strict=True)]


def compute_accuracy_by_intent(outcomes: Sequence[Outcome]) -> dict[str, LabelScore]:
    """Intents are sorted by descending support."""
    supports = Counter(example.intent for example, _ in outcomes)
    correct_counts = Counter(outcome.example.intent for outcome in outcomes if outcome.is_intent_correct)
    return {intent: LabelScore(support, correct_counts[intent] / support) for intent, support in supports.most_common()}


def compute_f1_by_slot(outcomes: Sequence[Outcome]) -> dict[str, LabelScore]:
    """Slots are sorted by descending support."""
    outcomes = [outcome for outcome in outcomes if outcome.example.slots_known]
    supports = Counter(span.label for example, _ in outcomes for span in example.spans)
    span_counts = supports + Counter(span.label for _, prediction in outcomes for span in prediction.spans)
    true_positive_counts = Counter(
        span.label for example, prediction in outcomes for span in example.spans if span in prediction.spans
    )
    return {
        label: LabelScore(supports[label], 2 * true_positive_counts[label] / span_counts[label])
        for label in sorted(span_counts, key=lambda label: (-supports[label], label))
    }


def count_confusions(outcomes: Sequence[Outcome]) -> Counter[tuple[str, str | None]]:
    """Count the intent errors by (gold, predicted) intent."""
    return Counter(
        (example.intent, prediction.intent) for example, prediction in outcomes if example.intent != prediction.intent
    )


def is_changed(source: Example, twin: Example) -> bool:
    """Whether the texts differ by more than their tokenization."""
    return source.words != twin.words and split_words(source.text) != split_words(twin.text)


def find_changed_words(words: Sequence[str], other_words: Sequence[str]) -> set[int]:
    """Return the indices of the `words` that `other_words` replaces or deletes."""
    if len(words) == len(other_words):
        return {index for index, word in enumerate(words) if word != other_words[index]}
    opcodes = SequenceMatcher(None, words, other_words, autojunk=False).get_opcodes()
    return {index for operation, start, end, _, _ in opcodes if operation != "equal" for index in range(start, end)}

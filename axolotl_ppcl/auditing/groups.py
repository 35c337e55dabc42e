"""Scores for groups of examples, such as those of one intent or one length."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.example import BUILT_IN_GROUPS
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.eval.keys import CLEAN
from axolotl_ppcl.eval.report import Report
from axolotl_ppcl.eval.scoring import compute_slot_f1, find_source_indices
from axolotl_ppcl.perturb.edits import lowercase_words

from .proportion import Proportion, compute_interval

# By maximum word count.
_LENGTH_GROUPS = {3: "1 to 3 words", 6: "4 to 6 words", 10: "7 to 10 words", 15: "11 to 15 words"}
# An intent is rare if it has less than this fraction of the mean number of training examples per intent.
_RARE_INTENT_FRACTION = 0.25


@dataclass(frozen=True)
class GroupScores:
    # A column, or `length`, `rarity` or `slot values`.
    grouping: str
    name: str
    row_count: int
    exact_match: Proportion
    # The upper confidence bound on `exact_match`, with a Bonferroni correction for the groups in `grouping`.
    upper_bound: float
    intent_accuracy: Proportion
    slot_f1: float | None
    # Over all twins of the group's examples.
    perturbed_intent_accuracy: float | None


def score_groups(report: Report, train: Sequence[Example], columns: Sequence[str]) -> list[GroupScores]:
    """Score the groups of the clean examples in `report`.

    Args:
        report: The model's predictions.
        train: The training examples, which define rare intents and unseen slot values. May be empty.
        columns: Columns to group by, in addition to the intent, the domain and the length.

    Returns:
        The groups by ascending `upper_bound`, so that a small group does not rank first by chance.
    """
    clean, is_twin_correct_by_source = report.get_outcomes(CLEAN), defaultdict(list)
    for set_name in report.examples.keys() - {CLEAN}:
        source_indices = find_source_indices(report.examples[CLEAN], report.examples[set_name])
        for source_index, outcome in zip(source_indices, report.get_outcomes(set_name), strict=True):
            is_twin_correct_by_source[source_index].append(outcome.is_intent_correct)

    def score_group(grouping: str, name: str, indices: list[int], group_count: int) -> GroupScores:
        outcomes = [clean[index] for index in indices]
        is_exact_match = [outcome.is_exact_match for outcome in outcomes]
        is_twin_correct = [is_correct for index in indices for is_correct in is_twin_correct_by_source[index]]
        return GroupScores(
            grouping,
            name,
            row_count=len(outcomes),
            exact_match=Proportion.from_flags(is_exact_match),
            upper_bound=compute_interval(sum(is_exact_match), len(outcomes), group_count)[1],
            intent_accuracy=Proportion.from_flags(outcome.is_intent_correct for outcome in outcomes),
            slot_f1=compute_slot_f1([example for example, _ in outcomes], [prediction for _, prediction in outcomes]),
            perturbed_intent_accuracy=sum(is_twin_correct) / len(is_twin_correct) if is_twin_correct else None,
        )

    groups = []
    for grouping, get_group_name in _iterate_groupings(train, columns):
        indices_by_name = defaultdict(list)
        for index, (example, _) in enumerate(clean):
            indices_by_name[get_group_name(example)].append(index)
        if (group_count := len(indices_by_name)) > 1 or grouping in columns:
            groups += [score_group(grouping, name, indices, group_count) for name, indices in indices_by_name.items()]
    return sorted(groups, key=lambda group: (group.upper_bound, -group.row_count, group.grouping, group.name))


def _iterate_groupings(
    train: Sequence[Example], columns: Sequence[str]
) -> Iterator[tuple[str, Callable[[Example], str]]]:
    for column in dict.fromkeys([*BUILT_IN_GROUPS, *columns]):
        yield column, partial(Example.get_group, column=column)
    yield "length", _get_length_group
    if train:
        intent_counts = Counter(example.intent for example in train)
        min_count = _RARE_INTENT_FRACTION * len(train) / len(intent_counts)
        yield (
            "rarity",
            lambda example: "rare intents" if intent_counts[example.intent] < min_count else "common intents",
        )
        seen_values = {value for example in train for value in _get_slot_values(example)}
        yield "slot values", partial(_get_slot_value_group, seen_values)


def _get_length_group(example: Example) -> str:
    names = (name for max_word_count, name in _LENGTH_GROUPS.items() if len(example.words) <= max_word_count)
    return next(names, "16 words or more")


def _get_slot_value_group(seen_values: set[tuple[str, Words]], example: Example) -> str:
    if not example.spans:
        return "no slots"
    return "seen in training" if _get_slot_values(example) <= seen_values else "unseen in training"


def _get_slot_values(example: Example) -> set[tuple[str, Words]]:
    return {(label, lowercase_words(example.words[start:end])) for label, start, end in example.spans}

"""The release gate: limits on a model's intent accuracy, performance drop rate (PDR) and regressions."""

import math
from collections.abc import Iterator

from .breakdown import is_changed, pair_with_sources
from .comparison import Comparison
from .keys import CLEAN, MODEL
from .report import Report
from .sample_size import MIN_GATE_ROWS, count_utterances


def find_violations(
    report: Report, max_pdr: float | None = None, min_accuracy: float | None = None, max_regression: float | None = None
) -> Iterator[str]:
    """Yield a message for each limit that the model violates on its unseen rows, or that cannot be checked.

    Args:
        report: The evaluation to judge.
        max_pdr: The maximum intent and slot PDR of each set of twins. None disables the check.
        min_accuracy: The minimum clean intent accuracy. None disables the check.
        max_regression: The maximum fraction of the baseline's exact matches that the model gets wrong. None disables
            the check.
    """
    if max_pdr is None and min_accuracy is None and max_regression is None:
        return
    if max_pdr is not None and (note := report.describe_unknown_slots(MODEL)):
        yield note
    seen_indices = report.overlap[MODEL].seen_indices if MODEL in report.overlap else frozenset()
    unseen_report = report.exclude_examples(seen_indices)
    if (utterance_count := count_utterances(unseen_report.examples[CLEAN])) < MIN_GATE_ROWS:
        exclusion = f", without the {len(seen_indices):,} rows that the model has seen" if seen_indices else ""
        yield (
            f"clean: too few rows. The gate needs {MIN_GATE_ROWS} distinct utterances, and there are {utterance_count}"
            f"{exclusion}. Add held-out rows to --data."
        )
    if not utterance_count:
        return
    scope = " on unseen rows" if seen_indices else ""
    accuracy = unseen_report.clean[MODEL]["intent_accuracy"]
    if min_accuracy is not None and not accuracy >= min_accuracy:
        yield f"clean: the intent accuracy of {accuracy:.4f}{scope} is below {min_accuracy:g}."
    if max_regression is not None:
        yield from _find_regression_violations(unseen_report.comparison, max_regression, scope)
    if max_pdr is None:
        return
    if not unseen_report.perturbed:
        yield "There are no twins, so there is no PDR to check. Add --perturb or --pairs."
    has_slots = any(example.spans for example in report.examples[CLEAN])
    for set_name, scores_by_role in unseen_report.perturbed.items():
        for cause in _find_missing_evidence(unseen_report, set_name, has_slots):
            yield f"{set_name}: {cause}"
        for prefix in ("intent", "slot"):
            # Rounded, because 1 - 19/20 exceeds 0.05 in floating point.
            if (pdr := scores_by_role[MODEL][f"{prefix}_pdr"]) is not None and not round(pdr, 12) <= max_pdr:
                yield f"{set_name}: the {prefix} PDR of {pdr:.4f} is above {max_pdr:g}."


def _find_regression_violations(comparison: Comparison | None, max_regression: float, scope: str) -> Iterator[str]:
    if comparison is None:
        yield "There is no baseline, so there are no regressions to check. Add --baseline."
        return
    candidates = comparison.regression_candidates
    if (utterance_count := count_utterances(example for example, _ in candidates)) < MIN_GATE_ROWS:
        yield (
            f"clean: regressions cannot be measured{scope}. That needs {MIN_GATE_ROWS} distinct rows that the "
            f"baseline predicts correctly, and there are {utterance_count}. Add rows that have the baseline's labels."
        )
    if (rate := comparison.regression_rate) is not None and round(rate, 12) > round(max_regression, 12):
        yield (
            f"clean: the regression rate of {rate:.4f}{scope} is above {max_regression:g}: "
            f"{len(comparison.broken):,} of the baseline's {len(candidates):,} correct rows broke."
        )


def _find_missing_evidence(report: Report, set_name: str, has_slots: bool) -> Iterator[str]:
    """An example can show a drop only if its clean prediction is correct and its twin has different text."""
    clean = report.get_source_outcomes([set_name])
    changed_pairs = [
        (source, twin.example)
        for source, twin in pair_with_sources(clean, report.get_outcomes(set_name))
        if is_changed(source.example, twin.example)
    ]
    if report.examples[set_name] and not changed_pairs:
        yield "there is no PDR to check, as every twin has the same text as its clean row. Use perturbed text."
        return
    intent_count = count_utterances(source.example for source, _ in changed_pairs if source.is_intent_correct)
    if intent_count < MIN_GATE_ROWS:
        yield (
            f"there is no PDR to check. It needs {MIN_GATE_ROWS} distinct rows with a correct clean intent and "
            f"a changed twin, and there are {intent_count}. Add rows or twins."
        )
    if not has_slots:
        return
    # Where few examples have slots, a third of those is sufficient.
    slot_utterance_count = count_utterances(example for example, _ in clean if example.spans)
    required_count = min(MIN_GATE_ROWS, max(1, math.ceil(slot_utterance_count / 3)))
    slot_count = count_utterances(
        example
        for (example, prediction), twin in changed_pairs
        if twin.slots_known and set(example.spans) & set(prediction.spans)
    )
    if slot_count < required_count:
        yield (
            f"the slot PDR cannot be measured. It needs {required_count} distinct rows with a correct clean slot and "
            f"a changed twin that keeps its slots, and there are {slot_count}. Add rows, or tag the twins."
        )

"""The main findings of an audit, each with a recommended action."""

from collections.abc import Iterator
from typing import NamedTuple

from axolotl_ppcl.eval.keys import CLEAN, MODEL
from axolotl_ppcl.eval.report import Report

from .backdoor import TrainingDataFindings
from .findings import Findings

# A PDR, attack success rate or flip rate below this is not reported.
_MIN_REPORTED_RATE = 0.02
# Public test sets share up to 4% of their rows with their train splits.
_MIN_REPORTED_OVERLAP = 0.05


class SummaryItem(NamedTuple):
    # The id of the section of report.html that has the evidence.
    section: str
    finding: str
    advice: str


def build_summary(
    report: Report, findings: Findings, trained_kinds: frozenset[str] | None, has_training_twins: bool
) -> list[SummaryItem]:
    """Triggers come first, because the other items advise more training on the same data."""
    scores, training_data = report.clean[MODEL], findings.training_data
    return [
        *(_describe_triggers(training_data) if training_data else ()),
        *_describe_overlap(report),
        *_describe_largest_pdr(report, trained_kinds),
        *_describe_strongest_attack(findings, has_training_twins),
        *_describe_weakest_group(findings, scores["exact_match"]),
        *_describe_shortcut(findings),
        *(_describe_label_errors(training_data) if training_data else ()),
        _describe_selective_prediction(findings, scores["intent_accuracy"]),
    ]


def _describe_triggers(training_data: TrainingDataFindings) -> Iterator[SummaryItem]:
    if training_data.triggers:
        trigger, *other_triggers = training_data.triggers
        yield SummaryItem(
            "training-data",
            f"{trigger.text!r} looks like a backdoor trigger for {trigger.intent}: it overrides the other words of "
            f"{trigger.row_count:,} training rows, and its attack success rate on other utterances is "
            f"{trigger.attack_success_rate.value:.0%}."
            + (f" The page lists {len(other_triggers)} more." if other_triggers else ""),
            "Read its rows in suspects.jsonl, remove or relabel them, and train again from the base model.",
        )


def _describe_overlap(report: Report) -> Iterator[SummaryItem]:
    seen_count, row_count = len(report.overlap[MODEL].seen_indices), len(report.examples[CLEAN])
    if seen_count >= _MIN_REPORTED_OVERLAP * row_count:
        yield SummaryItem(
            "scores",
            f"{seen_count:,} of the {row_count:,} audited rows are training rows, so the findings are optimistic.",
            "Audit rows that the model was not trained on.",
        )


def _describe_largest_pdr(report: Report, trained_kinds: frozenset[str] | None) -> Iterator[SummaryItem]:
    drops = [
        (scores_by_role[MODEL][key] or 0, set_name, metric_name)
        for set_name, scores_by_role in report.perturbed.items()
        for key, metric_name in [("intent_pdr", "intent accuracy"), ("slot_pdr", "slot F1")]
    ]
    pdr, set_name, metric_name = max(drops, default=(0, "", ""))
    if pdr >= _MIN_REPORTED_RATE:
        perturbation = report.provenance["perturbations"].get(set_name)
        yield SummaryItem(
            "scores",
            f"The largest drop is under {set_name}, with a PDR of {pdr:.0%} in {metric_name}.",
            _build_perturbation_advice(perturbation["kind"] if perturbation else "pairs", trained_kinds),
        )


def _build_perturbation_advice(kind: str, trained_kinds: frozenset[str] | None) -> str:
    def split_chain(chain: str) -> set[str]:
        return set(map(str.strip, chain.split("+")))

    description = "such pairs of training rows" if kind == "pairs" else kind
    if trained_kinds is None:
        return f"The model has no record of its perturbations. Check that ppcl.perturbations has {description}."
    if not split_chain(kind) <= set[str]().union(*map(split_chain, trained_kinds)):
        return f"Train with {description} in ppcl.perturbations."
    return f"The model was already trained with {kind}. Raise that kind's weight, ppcl.twins_per_row or ppcl.lambda_js."


def _describe_strongest_attack(findings: Findings, has_training_twins: bool) -> Iterator[SummaryItem]:
    rates_by_set = {set_name: worst_case.success_rates[-1] for set_name, worst_case in findings.worst_case.items()}
    set_name = max(rates_by_set, key=lambda name: rates_by_set[name].adversarial.value or 0, default="")
    if rates_by_set and ((rates := rates_by_set[set_name]).adversarial.value or 0) >= _MIN_REPORTED_RATE:
        attack = (
            f"An adversarial attack with {set_name} edits, at most {rates.max_edit_count} a row,"
            if rates.max_edit_count
            else f"The worst of several {set_name} twins"
        )
        yield SummaryItem(
            "worst-case",
            f"{attack} changes {rates.adversarial.value:.0%} of the correct intents; at random, "
            f"{rates.random.value or 0:.0%} change.",
            "Train on adversarial twins of training rows: add {pairs: training_twins.jsonl} to ppcl.perturbations."
            if has_training_twins
            else "To get adversarial twins to train on, name the training rows with --train.",
        )


def _describe_weakest_group(findings: Findings, overall_exact_match: float) -> Iterator[SummaryItem]:
    if findings.groups and (group := findings.groups[0]).upper_bound < overall_exact_match:
        yield SummaryItem(
            "groups",
            f"The weakest group, by {group.grouping}, is {group.name!r}: its {group.row_count:,} rows have an exact "
            f"match of {group.exact_match.value:.0%}, against {overall_exact_match:.0%} for all rows.",
            "Check that its labels are consistent, and add similar training rows.",
        )


def _describe_shortcut(findings: Findings) -> Iterator[SummaryItem]:
    if findings.shortcuts and (shortcut := findings.shortcuts[0]).flip_rate.interval[0] >= _MIN_REPORTED_RATE:
        yield SummaryItem(
            "shortcuts",
            f"Another value in the {shortcut.slot} slot changes the intent {shortcut.flip_rate.value:.0%} of the time.",
            "Read the examples. If it should not, add training rows that use its values under other intents.",
        )


def _describe_label_errors(training_data: TrainingDataFindings) -> Iterator[SummaryItem]:
    if suspect_count := sum(suspect.trigger is None for suspect in training_data.suspects):
        yield SummaryItem(
            "training-data",
            f"The model confidently predicts another intent for {suspect_count:,} of the "
            f"{training_data.row_count:,} training rows.",
            "Review their labels in suspects.jsonl.",
        )


def _describe_selective_prediction(findings: Findings, overall_accuracy: float) -> SummaryItem:
    metrics, threshold = findings.confidence[CLEAN], findings.calibration.threshold
    if not threshold:
        return SummaryItem(
            "confidence", "The model is not calibrated, and never abstains.", "Name held-out rows with --dev."
        )
    if not metrics.coverage.value:
        return SummaryItem(
            "confidence", "The model abstains on every row.", "Train it further, or lower --target-accuracy."
        )
    effect = (
        f"covers {metrics.coverage.value:.0%} of the clean rows, with an intent accuracy of "
        f"{metrics.selective_accuracy.value:.1%}, against {overall_accuracy:.1%} for all rows"
        if metrics.coverage.value < 1
        else "covers every clean row"
    )
    return SummaryItem(
        "confidence",
        f"Selective prediction at a confidence threshold of {threshold:.2f} {effect}.",
        "Ask the user again when ppcl predict sets abstain.",
    )

"""The table of scores, for the terminal and for the HTML page."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from tabulate import tabulate

from axolotl_ppcl.utils.terminal import escape_control_characters

from .keys import BASELINE, CLEAN, MODEL
from .scoring import METRICS, Scores

TITLES = {
    "intent_accuracy": "Intent",
    "domain_accuracy": "Domain",
    "slot_f1": "Slot F1",
    "exact_match": "Exact match",
}
OUT_OF_SCOPE_TITLES = {"auroc": "AUROC", "recall": "Recall", "false_abstention_rate": "In scope, abstained"}

type ScoresByModel = Mapping[str, Scores]


class Cell(NamedTuple):
    value: float | None
    interval: list[float] | None

    @classmethod
    def from_scores(cls, scores: Scores, key: str) -> Self:
        return cls(scores[key], scores["intervals"][key])

    def __str__(self) -> str:
        if self.value is None or self.interval is None:
            return format_percent(self.value)
        return f"{format_percent(self.value)} [{format_percent(self.interval[0])}, {format_percent(self.interval[1])}]"


class TableRow(NamedTuple):
    # The name of the set.
    data: str
    # `score`, `difference`, `PDR` or `recovery`.
    measure: str
    model: str
    # By metric.
    cells: dict[str, Cell]


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage with one decimal and no percent sign, or None as `n/a`."""
    return "n/a" if fraction is None else f"{100 * fraction:z.1f}"


def format_intent_and_slot_scores(
    scores: Scores, intent_key: str = "intent_accuracy", slot_key: str = "slot_f1"
) -> str:
    """Format two of `scores` as percentages, such as `91.2 / 80.5`."""
    return f"{format_percent(scores[intent_key])} / {format_percent(scores[slot_key])}"


def build_table_rows(
    clean: ScoresByModel, perturbed: Mapping[str, ScoresByModel], difference: Scores | None = None
) -> list[TableRow]:
    """Return one row for each set, measure and model, from the scores of a `Report` and of its `Comparison`."""
    has_domains = any(scores["domain_accuracy"] is not None for scores in clean.values())
    metrics = [metric for metric in METRICS if metric != "domain_accuracy" or has_domains]
    sections = [(CLEAN, "score", "{metric}", clean)]
    if difference:
        sections.append((CLEAN, "difference", "{metric}", {MODEL: difference}))
    for set_name, scores_by_model in perturbed.items():
        sections += [
            (set_name, "score", "perturbed_{metric}", scores_by_model),
            (set_name, "PDR", "{prefix}_pdr", scores_by_model),
            (set_name, "recovery", "{prefix}_recovery", scores_by_model),
        ]
    table_rows = []
    for set_name, measure, key_template, scores_by_model in sections:
        keys = {metric: key_template.format(metric=metric, prefix=METRICS[metric]) for metric in metrics}
        for model, scores in scores_by_model.items():
            if all(key in scores for key in keys.values()):
                cells = {metric: Cell.from_scores(scores, key) for metric, key in keys.items()}
                table_rows.append(TableRow(set_name, measure, model, cells))
    return table_rows


def insert_unseen_rows(table_rows: Sequence[TableRow], unseen_rows: Sequence[TableRow]) -> list[TableRow]:
    """Insert each set's `unseen_rows`, which score its unseen examples, after its `table_rows`."""
    merged_rows = []
    for set_name in dict.fromkeys(row.data for row in table_rows):
        merged_rows += [row for row in table_rows if row.data == set_name]
        merged_rows += [
            row._replace(
                data=f"{set_name}, unseen",
                cells={metric: row.cells.get(metric, Cell(None, None)) for metric in table_rows[0].cells},
            )
            for row in unseen_rows
            if row.data == set_name
        ]
    return merged_rows


def build_table_notes(
    clean: ScoresByModel, perturbed: Mapping[str, ScoresByModel], set_notes: Mapping[str, str]
) -> list[str]:
    """Return the notes below the table. Each of `set_notes` is appended to the note on its set of twins."""
    notes = [f"Per cent, with 95% intervals, on {next(iter(clean.values()))['rows']:,} rows."]
    unparsed_counts = [(CLEAN, model, scores["unparsed"]) for model, scores in clean.items()]
    for set_name, scores_by_model in perturbed.items():
        counts = next(iter(scores_by_model.values()))
        note = f"{set_name}: {counts['twins']:,} twins; PDR leaves out {counts['rows_without_twin']:,} rows with none."
        if counts["twins_with_slots"] < counts["twins"]:
            note += f" All count for intent; slots are scored on the {counts['twins_with_slots']:,} that keep theirs."
        notes.append(f"{note} {set_notes.get(set_name, '')}".strip())
        notes += _explain_undefined_recovery(set_name, scores_by_model)
        unparsed_counts += [(set_name, model, scores["unparsed_twins"]) for model, scores in scores_by_model.items()]
    return notes + [
        f"{set_name}, {model}: {count:,} outputs did not parse or had no valid input, and count as wrong."
        for set_name, model, count in unparsed_counts
        if count
    ]


def build_out_of_scope_notes(out_of_scope: ScoresByModel) -> list[str]:
    if not out_of_scope:
        return []
    counts = next(iter(out_of_scope.values()))
    return [
        f"out of scope: {counts['out_of_scope_rows']:,} more rows have the intent {counts['intent']!r}. "
        "They count only in the out-of-scope table, whose recall is the fraction of them that is abstained on.",
        *(
            f"{model}: its predictions have no in_scope_score or confidence, so there is no AUROC."
            for model, scores in out_of_scope.items()
            if scores["auroc"] is None
        ),
    ]


def format_thresholds(scores: Scores) -> str:
    """Format the thresholds of one model's out-of-scope `scores`."""
    if scores["threshold"] is None:
        return "n/a"
    confidence = f", confidence {scores['confidence_threshold']:.3f}" if scores["confidence_threshold"] else ""
    return f"{scores['threshold']:.3f}{confidence}"


def format_terminal_table(
    table_rows: Sequence[TableRow], notes: Sequence[str], out_of_scope: ScoresByModel | None = None
) -> str:
    """Return the table, a second one for any `out_of_scope` scores, and the notes, with control characters escaped."""
    headers = ["Data", "Measure", "Model", *(TITLES[metric] for metric in table_rows[0].cells)]
    tables = [_format_rows(headers, [(row.data, row.measure, row.model, *row.cells.values()) for row in table_rows])]
    if out_of_scope:
        rows = [
            (model, *(Cell.from_scores(scores, key) for key in OUT_OF_SCOPE_TITLES), format_thresholds(scores))
            for model, scores in out_of_scope.items()
        ]
        tables.append(_format_rows(["Out of scope", *OUT_OF_SCOPE_TITLES.values(), "Threshold"], rows))
    return "\n\n".join([*tables, "\n".join(map(escape_control_characters, notes))])


def _format_rows(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    text_rows = [[escape_control_characters(str(cell)) for cell in row] for row in rows]
    return tabulate(text_rows, headers, disable_numparse=True)


def _explain_undefined_recovery(set_name: str, scores_by_model: ScoresByModel) -> list[str]:
    if BASELINE not in scores_by_model:
        return []
    scores, baseline_scores = scores_by_model[MODEL], scores_by_model[BASELINE]
    titles = [
        TITLES[metric]
        for metric, prefix in METRICS.items()
        if scores[f"{prefix}_recovery"] is None and (baseline_scores[f"{prefix}_pdr"] or 0) > 0
    ]
    cause = "the model's clean score is too far below the baseline's"
    return [f"{set_name}: recovery is undefined where {cause} ({', '.join(titles)})."] if titles else []

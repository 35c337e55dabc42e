"""Rendering a report as one self-contained HTML page, with no scripts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from .breakdown import (
    Outcome,
    compute_accuracy_by_intent,
    compute_f1_by_slot,
    count_confusions,
    find_changed_words,
    pair_with_sources,
)
from .keys import CLEAN
from .table import OUT_OF_SCOPE_TITLES, TITLES, Cell, TableRow, format_percent, format_thresholds

_MAX_FAILURES = 50
_MAX_CONFUSIONS = 12


class BarChart(NamedTuple):
    title: str
    metric: str
    table_rows: list[TableRow]
    axis_min: float
    axis_max: float

    def format_position(self, value: float) -> str:
        return f"{100 * (value - self.axis_min) / (self.axis_max - self.axis_min):.2f}%"


def render_page(
    template_name: str,
    outcomes_by_set: Mapping[str, Sequence[Outcome]],
    source_outcomes: Sequence[Outcome],
    table_rows: Sequence[TableRow],
    **context: object,
) -> str:
    """Render `template_name`, a path within the package. `context` holds the template's other variables."""
    environment = Environment(loader=PackageLoader("axolotl_ppcl", "."), autoescape=True, undefined=StrictUndefined)
    environment.filters["percent"] = format_percent
    clean = outcomes_by_set[CLEAN]
    confusions = {name: count_confusions(outcomes) for name, outcomes in outcomes_by_set.items()}
    return environment.get_template(template_name).render(
        titles=TITLES,
        out_of_scope_titles=OUT_OF_SCOPE_TITLES,
        build_cell=Cell.from_scores,
        format_thresholds=format_thresholds,
        table_rows=table_rows,
        charts=[
            _build_chart(table_rows, measure, metric)
            for measure in ("score", "PDR")
            for metric in ("intent_accuracy", "slot_f1")
        ],
        intent_scores={name: compute_accuracy_by_intent(outcomes) for name, outcomes in outcomes_by_set.items()},
        slot_scores={name: compute_f1_by_slot(outcomes) for name, outcomes in outcomes_by_set.items()},
        confusions=confusions,
        top_confusions=[pair for pair, _ in sum(confusions.values(), Counter()).most_common(_MAX_CONFUSIONS)],
        twin_failures={
            name: _find_twin_failures(source_outcomes, outcomes)
            for name, outcomes in outcomes_by_set.items()
            if name != CLEAN
        },
        clean_failures=[outcome for outcome in clean if not outcome.is_exact_match],
        max_failures=_MAX_FAILURES,
        find_changed_words=find_changed_words,
        **context,
    )


def _build_chart(table_rows: Sequence[TableRow], measure: str, metric: str) -> BarChart:
    chart_rows = [row for row in table_rows if row.measure == measure and row.cells[metric].value is not None]
    if measure == "score":
        return BarChart(f"{TITLES[metric]}, % (higher is better)", metric, chart_rows, 0, 1)
    bounds = [bound for row in chart_rows for bound in row.cells[metric].interval or [row.cells[metric].value or 0]]
    title = f"{TITLES[metric]} PDR, % (lower is better)"
    return BarChart(title, metric, chart_rows, min([0, *bounds]), max([0.01, *bounds]))


def _find_twin_failures(clean: Sequence[Outcome], perturbed: Sequence[Outcome]) -> list[tuple[Outcome, Outcome]]:
    """Return the (source, twin) pairs in which only the source is an exact match."""
    pairs = pair_with_sources(clean, perturbed)
    return [(source, twin) for source, twin in pairs if source.is_exact_match and not twin.is_exact_match]

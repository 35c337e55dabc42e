"""Rendering the Markdown templates in this directory."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from tabulate import tabulate

from axolotl_ppcl.eval.table import TITLES, build_table_rows, format_intent_and_slot_scores, format_percent

from . import paper
from .results import (
    DATASET_TITLES,
    JSONObject,
    compute_mean_recovery,
    get_proportion,
    get_score,
    group_ablation_trials,
    index_trials,
    iterate_baselines,
)

_TEMPLATE_DIRECTORY = Path(__file__).parent
DOCS_DIRECTORY = _TEMPLATE_DIRECTORY.parents[1] / "docs"


def render_pages(results: dict[str, JSONObject]) -> dict[Path, str]:
    """Return the text of each generated page, by its path."""
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATE_DIRECTORY), undefined=StrictUndefined, keep_trailing_newline=True
    )
    environment.filters |= {"percent": format_percent, "thousands": "{:,}".format}
    functions = [
        compute_mean_recovery,
        format_intent_and_slot_scores,
        format_twin_table,
        get_proportion,
        get_score,
        group_ablation_trials,
        index_trials,
        iterate_baselines,
    ]
    environment.globals |= {function.__name__: function for function in functions}
    environment.globals |= {"results": results, "paper": paper, "dataset_titles": DATASET_TITLES}
    return {
        DOCS_DIRECTORY / path.stem: environment.get_template(path.name).render()
        for path in _TEMPLATE_DIRECTORY.glob("*.md.jinja")
    }


def format_twin_table(report: JSONObject, *set_names: str) -> str:
    """Tabulate score, PDR and recovery for the sets of twins in `set_names`, by default all."""
    rows = build_table_rows(report["clean"], report["perturbed"])
    metrics = [metric for metric in rows[0].cells if metric != "domain_accuracy"]
    cells = [
        [row.data, row.measure, row.model.replace("model", "PPCL"), *(str(row.cells[metric]) for metric in metrics)]
        for row in rows
        if row.data in (set_names or report["perturbed"])
    ]
    return tabulate(cells, ["Twins", "Measure", "Model", *map(TITLES.get, metrics)], "github", disable_numparse=True)

"""Bar charts of PDR, with confidence intervals."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from . import paper
from .results import DATASET_TITLES, JSONObject, get_score, group_ablation_trials

_GREY, _BLUE = "#9aa0a6", "#1a66c2"
_PANEL_TITLES = {"intent_pdr": "Intent accuracy lost, %", "slot_pdr": "Slot F1 lost, %"}
# `fonttype` keeps text as text instead of paths, and `hashsalt` makes the SVG's ids deterministic.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "ppcl", "axes.spines.top": False, "axes.spines.right": False}


def draw_pdr_chart(results: dict[str, JSONObject], path: Path) -> None:
    groups = {
        f"{title}, {kind}s": scores_by_model
        for name, title in DATASET_TITLES.items()
        for kind, scores_by_model in results[name]["perturbed"].items()
    }
    groups["MASSIVE, ASR transcripts"] = results["transcripts"]["perturbed"]["transcripts, changed"]
    _draw_bar_chart(groups, {"baseline": ("Baseline, same steps", _GREY), "model": ("PPCL", _BLUE)}, path)


def draw_ablation_chart(results: dict[str, JSONObject], path: Path) -> None:
    groups = {
        f"{kind}s": {method: trial["perturbed"][kind] for method, trial in trials.items()}
        for kind, trials in group_ablation_trials(results["ablation"]).items()
    }
    colors = [_GREY, "#8fb8e8", "#f2b877", "#c96f12", _BLUE]
    styles = {method: (method, color) for method, color in zip(paper.ABLATION_PDR, colors, strict=True)}
    _draw_bar_chart(groups, styles, path)


@matplotlib.rc_context(_STYLE)
def _draw_bar_chart(groups: dict[str, dict[str, JSONObject]], styles: dict[str, tuple[str, str]], path: Path) -> None:
    """`groups` holds scores by group title, then by series. `styles` holds each series' label and color."""
    figure = Figure(figsize=(8.5, 1.2 + 0.24 * len(groups) * len(styles)), layout="constrained")
    bar_height = 0.8 / len(styles)
    for axes, (metric, title) in zip(figure.subplots(1, 2, sharey=True), _PANEL_TITLES.items(), strict=True):
        for series_index, (series, (label, color)) in enumerate(styles.items()):
            scores = [get_score(group[series], metric) for group in groups.values()]
            percentages = [100 * score.value for score in scores]
            errors = [[100 * abs(score.interval[bound] - score.value) for score in scores] for bound in (0, 1)]
            positions = [index - 0.4 + (series_index + 0.5) * bar_height for index in range(len(scores))]
            axes.barh(positions, percentages, 0.95 * bar_height, xerr=errors, color=color, label=label)
        axes.set(title=title, yticks=range(len(groups)), yticklabels=list(groups), ylim=(len(groups) - 0.5, -0.5))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(styles), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})

"""Loading the result files, and selecting scores from them."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from axolotl_ppcl.eval.table import Cell

from . import paper

DATASET_TITLES = {"massive": "MASSIVE", "snips": "SNIPS", "atis": "ATIS"}

type JSONObject = dict[str, Any]


def load_results() -> dict[str, JSONObject]:
    """Return the content of each file in eval/results/, by its stem."""
    return {path.stem: json.loads(path.read_text()) for path in (Path(__file__).parents[1] / "results").glob("*.json")}


def get_score(scores: JSONObject, metric: str) -> Cell:
    return Cell(scores[metric], scores["intervals"][metric])


def get_proportion(proportion: JSONObject) -> Cell:
    return Cell(proportion["value"], proportion["interval"])


def index_trials(sweep: JSONObject) -> dict[str, JSONObject]:
    return {trial["name"]: trial for trial in sweep["trials"]}


def group_ablation_trials(sweep: JSONObject) -> dict[str, dict[str, JSONObject]]:
    """Return the trials by perturbation kind, then by method. All kinds share one baseline."""
    trials = index_trials(sweep)
    return {
        kind: {method: trials[method if method == "baseline" else f"{kind}, {method}"] for method in paper.ABLATION_PDR}
        for kind in trials["baseline"]["perturbed"]
    }


def iterate_baselines(results: dict[str, JSONObject]) -> Iterator[tuple[str, str, JSONObject, JSONObject]]:
    """Yield each baseline's title, result name, clean scores, and scores by set of twins."""
    for title, name in [("JointBERT", "jointbert"), ("JointBERT + CRF", "jointbert_crf")]:
        # `ppcl score` repeats the clean scores in its output for each set of twins.
        yield title, name, results[name]["perturbed"]["oronym"], results[name]["perturbed"]
    for title, name in [("Zero-shot", "zero_shot"), ("10-shot", "ten_shot")]:
        scores_by_set = {kind: by_model["model"] for kind, by_model in results[name]["perturbed"].items()}
        yield title, name, results[name]["clean"]["model"], scores_by_set


def compute_mean_recovery(report: JSONObject, metric_prefix: str) -> float:
    return mean(by_model["model"][f"{metric_prefix}_recovery"] for by_model in report["perturbed"].values())

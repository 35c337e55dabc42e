"""The schema of `sweep.json`, and its table."""

from statistics import mean
from typing import Any, Self

from pydantic import BaseModel, ConfigDict
from tabulate import tabulate

from axolotl_ppcl.eval.report import MODEL
from axolotl_ppcl.eval.scoring import Scores
from axolotl_ppcl.eval.table import format_intent_and_slot_scores, format_percent
from axolotl_ppcl.utils.stored_file import StoredFile


class TrialResult(BaseModel):
    """One trial's scores on the dev examples. Field names are keys of `sweep.json`."""

    # An override may be YAML's `.inf`, which pydantic writes as null by default.
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    name: str
    # The trial's overrides of the recipe.
    changes: dict[str, Any]
    # The ranking metric: the mean over the clean set and each set of twins.
    # Ranking by PDR would favour a model that is equally inaccurate on both.
    mean_exact_match: float
    clean: Scores
    # By set of twins.
    perturbed: dict[str, Scores]

    @classmethod
    def from_report(cls, name: str, overrides: dict[str, Any], report: dict[str, Any]) -> Self:
        """`report` is the content of the trial's `report.json`."""
        clean = report["clean"][MODEL]
        perturbed = {set_name: scores[MODEL] for set_name, scores in report["perturbed"].items()}
        exact_matches = [clean["exact_match"], *(scores["perturbed_exact_match"] for scores in perturbed.values())]
        mean_exact_match = mean(value for value in exact_matches if value is not None)
        return cls(name=name, changes=overrides, mean_exact_match=mean_exact_match, clean=clean, perturbed=perturbed)


class SweepResults(StoredFile):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    FORMAT_VERSION = 1
    RECOVERY_ADVICE = "Run `ppcl sweep` again to rewrite it."

    # In descending order of `mean_exact_match`.
    trials: list[TrialResult]

    def add_trial(self, trial: TrialResult) -> Self:
        """Return a copy that includes `trial`. Ties keep their order of insertion."""
        return type(self)(trials=sorted([*self.trials, trial], key=lambda result: -result.mean_exact_match))

    def format_table(self) -> str:
        rows = [
            {
                "Trial": trial.name,
                "Mean exact match": format_percent(trial.mean_exact_match),
                "clean": format_intent_and_slot_scores(trial.clean),
            }
            | {
                set_name: format_intent_and_slot_scores(scores, "perturbed_intent_accuracy", "perturbed_slot_f1")
                for set_name, scores in trial.perturbed.items()
            }
            for trial in self.trials
        ]
        row_count = self.trials[0].clean["rows"]
        note = f"Per cent on {row_count:,} dev rows, best first. Each set shows intent accuracy / slot F1."
        return f"{tabulate(rows, 'keys', disable_numparse=True)}\n\n{note}"

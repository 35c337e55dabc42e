"""Running a `TrainingPlan`: the final model, the folds, the calibration, the report and the model card."""

import json
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axolotl_ppcl.data.slot_lexicon import SlotLexicon
from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.eval.keys import MODEL
from axolotl_ppcl.eval.scoring import METRICS
from axolotl_ppcl.inference import Predictor
from axolotl_ppcl.inference.calibration import Calibration
from axolotl_ppcl.inference.manifest import load_manifest
from axolotl_ppcl.modeling.hub import find_model_file
from axolotl_ppcl.utils.atomic import write_json_lines, write_text
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.locks import lock_output_directory

from .directory import OutputDirectory
from .held_out import Fold
from .output import redirect_output
from .plan import TrainingPlan
from .recipe import TAGGER_STRATEGY, render_recipe
from .report import OutOfFoldPredictions, TrainingReport, build_training_report
from .settings import choose_step_count

if TYPE_CHECKING:
    from tqdm import tqdm

    from .calibration import DecodedExample

LOG = logging.getLogger(__name__)


class TrainingWorkflow:
    """Modules that import torch or Axolotl are imported only after all checks, and with their output redirected."""

    def __init__(self, plan: TrainingPlan) -> None:
        self._plan, self.directory = plan, OutputDirectory(plan)

    def run(self) -> TrainingReport | None:
        """Write the output directory and return its report, or return None if it is already finished."""
        self.directory.check_inputs()
        with ExitStack() as stack:
            stack.callback(lock_output_directory(self.directory.root).release)
            self.directory.check_overwrite()
            if self.directory.is_finished():
                return None
            _check_base_model(self._plan.recipe["base_model"])
            self.directory.mark_started()
            LOG.info(self._describe_plan())
            with redirect_output(self.directory.log, self._count_steps()) as progress_bar:
                report = self._train_and_evaluate(progress_bar)
            self.directory.mark_finished()
            return report

    def _describe_plan(self) -> str:
        plan = self._plan
        folds = f", then {len(plan.held_out.folds)} cross-validation folds" if plan.held_out.folds else ""
        return (
            f"Training {plan.recipe['base_model']} for {plan.recipe['max_steps']:,} steps{folds} "
            f"(rows: {plan.statistics.row_count:,}, intents: {plan.statistics.intent_count:,}). "
            f"The log is {self.directory.log}."
        )

    def _count_steps(self) -> int:
        final_step_count = 0 if self.directory.has_finished_model() else self._plan.recipe["max_steps"]
        return final_step_count + sum(self._build_fold_recipe(fold)["max_steps"] for fold in self._plan.held_out.folds)

    def _train_and_evaluate(self, progress_bar: "tqdm") -> TrainingReport:
        from axolotl_ppcl.train.runner import train_recipe

        from .calibration import decode_examples

        def count_step() -> None:
            progress_bar.set_description_str("Training", refresh=False)
            progress_bar.update()

        plan, model_directory = self._plan, self.directory.model
        # Before the folds, so that an error names a row of the user's data and not of a fold's copy.
        if not self.directory.has_finished_model():
            train_recipe(self.directory.recipe, count_step)
        hashes = TrainingHashes.load(model_directory)
        out_of_fold = OutOfFoldPredictions(plan, hashes) if plan.held_out.folds and not plan.test else None
        held_out: list[DecodedExample] = []
        for fold in plan.held_out.folds:
            with self._train_fold(fold, count_step) as predictor:
                held_out += decode_examples(predictor, fold.held_out)
                if out_of_fold:
                    out_of_fold.add_fold(predictor, fold)
        progress_bar.set_description_str("Evaluating")
        if plan.held_out.examples and not plan.held_out.folds:
            held_out = decode_examples(Predictor(model_directory), plan.held_out.examples)

        calibration_note = self._calibrate_model(held_out)
        report = build_training_report(plan, model_directory, out_of_fold, calibration_note)
        report.save(self.directory.report)
        self._write_model_card(report)
        return report

    @contextmanager
    def _train_fold(self, fold: Fold, on_step: Callable[[], None]) -> Iterator[Predictor]:
        """Yield the model of `fold`. Its files and its copy of the data are deleted afterwards."""
        from axolotl_ppcl.train.runner import train_recipe

        recipe, recipe_path = self._build_fold_recipe(fold), self.directory.fold / "recipe.yml"
        # A killed run leaves its fold behind.
        shutil.rmtree(self.directory.fold, ignore_errors=True)
        try:
            _write_fold_data(Path(recipe["datasets"][0]["path"]), fold, self._plan.slot_lexicon)
            write_text(recipe_path, render_recipe(recipe))
            train_recipe(recipe_path, on_step)
            yield Predictor(recipe["output_dir"])
        finally:
            shutil.rmtree(self.directory.fold, ignore_errors=True)

    def _build_fold_recipe(self, fold: Fold) -> dict[str, Any]:
        directory = self.directory.fold.resolve()
        return self._plan.recipe | {
            "datasets": [{"path": str(directory / "data"), "type": TAGGER_STRATEGY}],
            "output_dir": str(directory / "model"),
            "max_steps": choose_step_count(self._plan.statistics, len(fold.train)),
        }

    def _calibrate_model(self, held_out: "list[DecodedExample]") -> str:
        """Save a calibration in the final model's manifest if `held_out` supports one. Return a note on the outcome."""
        from axolotl_ppcl.auditing.temperature_scaling import CalibrationError

        from .calibration import fit_held_out_calibration, inherit_calibration

        manifest = load_manifest(self.directory.model)
        try:
            calibration = fit_held_out_calibration(manifest, held_out, self._plan.out_of_scope)
        except CalibrationError as error:
            previous = self._plan.previous_manifest
            calibration = inherit_calibration(manifest, previous) if previous else manifest.calibration
            if calibration == Calibration(out_of_scope_intent=calibration.out_of_scope_intent):
                return f"The model is not calibrated: {error}"
            manifest._replace(calibration=calibration).save(self.directory.model)
            return f"The calibration is inherited from --init-from, and is only approximate for this model: {error}"
        manifest._replace(calibration=calibration).save(self.directory.model)
        return (
            f"Calibrated on {self._plan.held_out.description}. "
            f"The model abstains where in_scope_score is below {calibration.in_scope_threshold:.3f}."
        )

    def _write_model_card(self, report: TrainingReport) -> None:
        from axolotl_ppcl.train.model_card import write_model_card

        clean_scores = report.clean[MODEL] if self._plan.test or self._plan.held_out.examples else {}
        scores = {metric: clean_scores[metric] for metric in METRICS if clean_scores.get(metric) is not None}
        model_directory = self.directory.model
        write_model_card(model_directory, load_manifest(model_directory), self._plan.recipe["base_model"], scores)


def _write_fold_data(directory: Path, fold: Fold, lexicon: SlotLexicon) -> None:
    """Write the fold's rows and, in Rasa's JSON layout, the listed values that its `slot_value` twins draw from."""
    directory.mkdir(parents=True)
    write_json_lines(directory / "rows.jsonl", (example.to_json() for example in fold.train))
    if phrases := lexicon.collect_phrases(fold.train):
        tables = [{"name": entity, "elements": values} for entity, values in phrases.items()]
        document = {"rasa_nlu_data": {"common_examples": [], "lookup_tables": tables}}
        write_text(directory / "lookups.json", json.dumps(document))


def _check_base_model(base_model: str) -> None:
    if find_model_file(base_model, "config.json") is None:
        raise PPCLError(f"{base_model}: there is no model with a config.json here. Name an encoder with --base-model.")

"""The report of `ppcl train`, from the final model or from out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from axolotl_ppcl.data import Example, Prediction
from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.eval.evaluation import evaluate
from axolotl_ppcl.eval.keys import CLEAN, MODEL
from axolotl_ppcl.eval.out_of_scope import OutOfScope, split_by_scope
from axolotl_ppcl.eval.overlap import Overlap
from axolotl_ppcl.eval.report import Report
from axolotl_ppcl.eval.suite import EvaluationSuite
from axolotl_ppcl.inference.calibration import DecodingResult
from axolotl_ppcl.inference.manifest import load_manifest
from axolotl_ppcl.inference.protocols import CalibratableModel
from axolotl_ppcl.perturb.pipeline import PerturbationSpec
from axolotl_ppcl.workflows.noise import choose_untrained_perturbations, supports_english_kinds

from .held_out import Fold
from .plan import TrainingPlan
from .settings import choose_report_perturbations


@dataclass(frozen=True, kw_only=True)
class TrainingReport(Report):
    # Shown below the table: which rows were scored, and how the model was calibrated.
    notes: Sequence[str] = ()

    def _build_table_notes(self) -> list[str]:
        return [*super()._build_table_notes(), *self.notes]


class OutOfFoldPredictions:
    """The predictions for each held-out example and its twins, by the model of the example's fold."""

    def __init__(self, plan: TrainingPlan, hashes: TrainingHashes | None) -> None:
        """`hashes` are those of the final model, whose recipe the folds share."""
        clean, out_of_scope = split_by_scope(plan.held_out.examples, None, plan.out_of_scope)
        self._trained_kinds = hashes.perturbations if hashes else None
        self._suite = EvaluationSuite(
            clean,
            (),
            _choose_perturbations(plan, hashes),
            plan.recipe["seed"],
            out_of_scope,
            corrected_hashes=hashes.corrected if hashes else frozenset(),
        )
        self._results: dict[Example, DecodingResult] = {}

    def add_fold(self, model: CalibratableModel, fold: Fold) -> None:
        ids = {example.id for example in fold.held_out}
        twin_sets = (twins for set_name, twins in self._suite.sets.items() if set_name != CLEAN)
        examples = [*fold.held_out, *(twin for twins in twin_sets for twin in twins if twin.source_id in ids)]
        self._results.update(zip(examples, model.decode_words([example.words for example in examples]), strict=True))

    def build_report(self, model_directory: Path) -> Report:
        """Confidences and abstentions follow the calibration of the final model in `model_directory`."""
        suite, manifest = self._suite, load_manifest(model_directory)

        def get_predictions(examples: Sequence[Example]) -> list[Prediction]:
            return [manifest.calibration.add_confidences(self._results[example]) for example in examples]

        models = {MODEL: {"path": str(model_directory), "strategy": manifest.format.name}}
        out_of_scope = OutOfScope(
            suite.out_of_scope, {MODEL: get_predictions(suite.out_of_scope)}, {MODEL: manifest.calibration}
        )
        return Report(
            suite.build_provenance(suite.sets[CLEAN], None, "constrained", models),
            suite.sets,
            {MODEL: {set_name: get_predictions(examples) for set_name, examples in suite.sets.items()}},
            overlap={MODEL: Overlap("hashes", frozenset())},
            labels={MODEL: manifest.format.labels},
            trained_on=suite.classify_sets({MODEL: self._trained_kinds}),
            out_of_scope=out_of_scope if suite.out_of_scope else None,
        )


def build_training_report(
    plan: TrainingPlan, model_directory: Path, out_of_fold: OutOfFoldPredictions | None, calibration_note: str
) -> TrainingReport:
    """Score `out_of_fold` or else the final model, and add notes on what was scored."""
    if plan.test:
        examples, description = plan.test, "the test split"
    elif plan.held_out.examples:
        examples, description = plan.held_out.examples, plan.held_out.description
    else:
        examples, description = plan.train, "the training rows, as none can be held out, and so are too high"
    notes = [f"The scores are on {description}."]
    if out_of_fold:
        report = out_of_fold.build_report(model_directory)
        notes[0] += " The final model is trained on every row."
        if unscored_count := len(plan.train) - len(examples):
            notes.append(
                f"Not scored: {unscored_count:,} of the {len(plan.train):,} rows, each of which is its intent's only "
                "utterance or a training row of the initial model."
            )
    else:
        has_out_of_scope_rows = any(example.intent == plan.out_of_scope for example in examples)
        report = evaluate(
            model_directory,
            examples,
            perturbations=_choose_perturbations(plan, TrainingHashes.load(model_directory)),
            out_of_scope=plan.out_of_scope if has_out_of_scope_rows else None,
            seed=plan.recipe["seed"],
        )
    report.provenance["data"]["source"] = f"{plan.recipe['datasets'][0]['path']}: {description}"
    report_fields = {field.name: getattr(report, field.name) for field in fields(report)}
    return TrainingReport(**report_fields, notes=[*notes, calibration_note])


def _choose_perturbations(plan: TrainingPlan, hashes: TrainingHashes | None) -> list[PerturbationSpec]:
    examples = [*plan.train, *plan.held_out.examples, *plan.test]
    return [
        *choose_report_perturbations(supports_english_kinds(examples)),
        *choose_untrained_perturbations(hashes.perturbations if hashes else (), examples),
    ]

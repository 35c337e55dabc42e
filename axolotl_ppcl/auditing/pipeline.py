"""`audit`: running every check on one loaded model."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from pydantic import Field

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.eval.keys import CLEAN, MODEL
from axolotl_ppcl.eval.loading import DataSource
from axolotl_ppcl.eval.out_of_scope import OutOfScope
from axolotl_ppcl.eval.report import Report
from axolotl_ppcl.eval.suite import EvaluationSuite
from axolotl_ppcl.inference import Predictor
from axolotl_ppcl.inference.manifest import load_manifest
from axolotl_ppcl.inference.protocols import CalibratableModel, IntentSlotModel
from axolotl_ppcl.perturb.kinds import is_english
from axolotl_ppcl.perturb.pipeline import PerturbationSpec
from axolotl_ppcl.utils.config_model import ConfigModel

from .attack import select_targets
from .backdoor import audit_training_data
from .confidence import compute_confidence_metrics
from .findings import Findings
from .groups import score_groups
from .invariance import find_slot_shortcuts
from .report import AuditReport
from .saving import save_model_calibration
from .splits import AuditSplits, exclude_utterances
from .temperature_scaling import CalibrationError, CalibrationFit, fit_calibration
from .worst_case import Adversary, WorstCase

LOG = logging.getLogger(__name__)

# Neither needs a download.
DEFAULT_KINDS = ("speech", "typo")


class _AuditLimits(ConfigModel):
    target_accuracy: float = Field(gt=0, le=1)
    search_rows: int = Field(ge=0)
    queries: int = Field(ge=2)


def audit(
    model: str | Path,
    data: DataSource,
    *,
    split: str | None = None,
    dev: DataSource | None = None,
    train: DataSource | None = None,
    perturbations: Sequence[PerturbationSpec] | None = None,
    pairs: Sequence[str | Path] = (),
    groups: Sequence[str] = (),
    out_of_scope: str | None = None,
    target_accuracy: float = 0.95,
    search_rows: int = 500,
    queries: int = 50,
    save_calibration: bool = True,
    seed: int = 0,
    batch_size: int | None = None,
    trust_remote_code: bool = False,
    **reader_kwargs: Any,
) -> AuditReport:
    """Calibrate and evaluate a model, attack it, score its groups, and check its training data for backdoors.

    Args:
        model: A model directory or Hub id.
        data: The labelled examples, or a source that `read_examples` accepts.
        split: The split of `data` to audit. The default is `test`, if there are several.
        dev: The examples for temperature scaling. The default is the dev split of `data`, or else the examples that
            the model's training held out.
        train: The model's training examples. The default is the train split of `data`.
        perturbations: Kinds or perturbation blocks, as in a recipe. The default is `speech` and `typo`, or `typo`
            alone if the data is not English.
        pairs: Files of twins. They are scored, but not used for attacks.
        groups: Columns of `data` to group the scores by.
        out_of_scope: As for `evaluate`. Such examples are also left out of the calibration, attacks and groups.
        target_accuracy: The intent accuracy that selective prediction should reach on `dev`.
        search_rows: The number of examples to attack, from `data` and from `train` each. 0 disables the attack.
        queries: The attack's query budget for each example.
        save_calibration: Whether to write the fitted calibration to the model's `ppcl.json`.
        seed: Seeds the twins, all sampling and the bootstrap.
        batch_size: The maximum number of utterances in a batch.
        trust_remote_code: Whether to run code that comes with the model.
        **reader_kwargs: `encoding`, `columns`, `name` and `revision`, as for `read_examples`.
    """
    limits = _AuditLimits.parse_block(
        {"target_accuracy": target_accuracy, "search_rows": search_rows, "queries": queries}, "audit"
    )
    manifest, training_hashes = load_manifest(model, trust_remote_code), TrainingHashes.load(model)
    splits = AuditSplits.from_sources(data, split, dev, train, groups, training_hashes, **reader_kwargs)
    splits = splits.separate_out_of_scope(out_of_scope, manifest.calibration.out_of_scope_intent)
    if perturbations is None:
        perturbations = DEFAULT_KINDS if all(is_english(example.locale) for example in splits.audited) else ["typo"]
    trained_kinds = training_hashes.perturbations if training_hashes else None
    corrected_hashes = training_hashes.corrected if training_hashes else frozenset()
    suite = EvaluationSuite(
        splits.audited, pairs, perturbations, seed, splits.out_of_scope, corrected_hashes=corrected_hashes
    )
    predictor: CalibratableModel = Predictor(model, batch_size=batch_size, trust_remote_code=trust_remote_code)

    calibration_fit, notes = _calibrate_model(predictor, splits, limits.target_accuracy)
    LOG.info("Scoring the rows and their twins.")
    models = {MODEL: {"path": str(model), "strategy": manifest.format.name}}
    provenance = suite.build_provenance(data, split, "constrained", models) | {"limits": limits.model_dump()}
    predictions, out_of_scope_predictions = suite.predict_examples(predictor, MODEL)
    evaluation = Report(provenance, suite.sets, {MODEL: predictions})
    worst_case, failures, training_twins = _attack_model(predictor, suite, splits, limits)

    LOG.info("Swapping slot values, and checking the training rows.")
    shortcuts = find_slot_shortcuts(predictor, evaluation.get_outcomes(CLEAN), splits.train, seed)
    held_out = splits.dev or splits.audited
    training_data = audit_training_data(predictor, splits.train, held_out, seed) if splits.train else None
    if not splits.separate_train:
        skipped = "rare intents and unseen slot values" if splits.train else "rare intents, unseen values and backdoors"
        notes.append(f"Without separate training rows, {skipped} were not checked. Name them with --train.")

    findings = Findings(
        calibration=predictor.calibration,
        calibration_fit=calibration_fit,
        confidence={
            set_name: compute_confidence_metrics(evaluation.get_outcomes(set_name), predictor.calibration)
            for set_name in suite.sets
        },
        worst_case=worst_case,
        groups=score_groups(evaluation, splits.separate_train, groups),
        shortcuts=shortcuts,
        training_data=training_data,
        notes=notes,
    )
    report = AuditReport(
        provenance,
        evaluation.examples,
        evaluation.predictions,
        findings,
        failures,
        training_twins,
        manifest,
        trained_kinds=trained_kinds,
        trained_on=suite.classify_sets({MODEL: trained_kinds}),
        overlap={MODEL: splits.seen_utterances.find_overlap(splits.audited)},
        labels={MODEL: predictor.labels},
        out_of_scope=OutOfScope(splits.out_of_scope, {MODEL: out_of_scope_predictions}, {MODEL: predictor.calibration})
        if splits.out_of_scope
        else None,
        input_paths=suite.collect_input_paths(data, dev, train),
    )
    return save_model_calibration(report) if save_calibration else report


def _calibrate_model(
    model: CalibratableModel, splits: AuditSplits, target_accuracy: float
) -> tuple[CalibrationFit | None, list[str]]:
    """Fit and set `model.calibration`. Return the fit, or None if the calibration is unchanged, and notes."""
    dev, notes = splits.unseen_dev, []
    if not dev:
        return None, ["Without dev rows apart from the training rows, no calibration was fitted. Name some with --dev."]
    if seen_count := len(splits.dev) - len(dev):
        notes.append(f"{seen_count:,} of the {len(splits.dev):,} dev rows are training rows, and were left out.")
    LOG.info(f"Calibrating on {len(dev):,} dev rows.")
    try:
        calibration_fit = fit_calibration(model, dev, target_accuracy)
    except CalibrationError as error:
        return None, [*notes, f"The model's calibration is unchanged: {error}"]
    model.calibration = calibration_fit.calibration
    if overlap_count := len(splits.audited) - len(exclude_utterances(splits.audited, dev)):
        notes.append(
            f"The calibration was fitted to {overlap_count:,} of the {len(splits.audited):,} audited rows, "
            "so its metrics on those are optimistic."
        )
    return calibration_fit, notes


def _attack_model(
    model: IntentSlotModel, suite: EvaluationSuite, splits: AuditSplits, limits: _AuditLimits
) -> tuple[dict[str, WorstCase], list[Example], list[Example]]:
    """Return the worst case by perturbation, and the adversarial twins of audited and of training examples."""
    worst_case: dict[str, WorstCase] = {}
    # By id, because a kind may be listed twice and ids must be unique within a file.
    failures: dict[str, Example] = {}
    training_twins: dict[str, Example] = {}
    if limits.search_rows and suite.perturbations:
        audited_targets, train_targets = (
            select_targets(model, Random(suite.seed).sample(examples, min(len(examples), limits.search_rows)))
            for examples in (splits.audited, splits.twin_sources)
        )
        for set_name, config in suite.perturbations.items():
            LOG.info(f"Running an adversarial attack with {set_name}.")
            # Each split gets its own adversary, so that no audited text leaks into twins that will be trained on.
            create_adversary = partial(Adversary, model, config, query_budget=limits.queries, seed=suite.seed)
            worst_case[set_name], twins = create_adversary(splits.audited).measure_worst_case(audited_targets)
            failures |= {twin.id: twin for twin in twins}
            # Pairs join by id, so a training example with an audited example's id would get that example's twins.
            excluded_ids = {example.id for example in splits.audited if config.steps[0].kind == "pairs"}
            if corpus := [example for example in splits.twin_sources if example.id not in excluded_ids]:
                targets = [target for target in train_targets if target.example.id not in excluded_ids]
                training_twins |= {twin.id: twin for twin in create_adversary(corpus).find_adversarial_twins(targets)}
    # Different examples can have the same twin, and a twin can equal another example.
    held_out = [
        *failures.values(),
        *splits.held_out,
        *(example for examples in suite.sets.values() for example in examples),
    ]
    return worst_case, list(failures.values()), exclude_utterances(list(training_twins.values()), held_out)

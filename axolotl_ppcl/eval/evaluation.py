"""`evaluate`: scoring models on clean examples and on their twins."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from axolotl_ppcl.data.training_hashes import TrainingHashes, hash_utterances
from axolotl_ppcl.inference import Predictor
from axolotl_ppcl.inference.calibration import UNCALIBRATED
from axolotl_ppcl.inference.manifest import load_manifest
from axolotl_ppcl.inference.protocols import IntentSlotModel
from axolotl_ppcl.modeling.distributed import SINGLE_PROCESS, DistributedContext
from axolotl_ppcl.perturb.pipeline import PerturbationSpec

from .keys import BASELINE, MODEL
from .loading import DataSource, load_examples, load_model_split, load_train_split
from .out_of_scope import OutOfScope, split_by_scope
from .overlap import SeenUtterances
from .prompting import PromptedModel, Prompting
from .prompting.task import PromptingTask
from .report import Report
from .suite import EvaluationSuite

LOG = logging.getLogger(__name__)


def evaluate(
    model: str | Path,
    data: DataSource,
    *,
    split: str | None = None,
    perturbations: Sequence[PerturbationSpec] = (),
    pairs: Sequence[str | Path] = (),
    baseline: str | Path | None = None,
    train: DataSource | None = None,
    prompting: Prompting | None = None,
    out_of_scope: str | None = None,
    threshold: float | None = None,
    seed: int = 0,
    free: bool = False,
    batch_size: int | None = None,
    trust_remote_code: bool = False,
    distributed: DistributedContext = SINGLE_PROCESS,
    **reader_kwargs: Any,
) -> Report:
    """Score a model on clean examples and on sets of their twins.

    Args:
        model: A model directory or Hub id. With `prompting`, a chat model that was not fine-tuned.
        data: The labelled examples, or a source that `read_examples` accepts.
        split: The split of `data`. The default is `test`, if there are several.
        perturbations: Kinds or perturbation blocks, as in a recipe. Each gives one set of twins.
        pairs: Files of twins, or tables of pairs. Each gives one set.
        baseline: A trained model to compare with, such as the previous release, and to measure recovery against.
        train: Training examples in addition to the hashes stored with a model, for the overlap with `data`.
        prompting: The settings for zero- or few-shot prompting of `model`.
        out_of_scope: The intent that marks examples as out of scope. They count only in `Report.out_of_scope_scores`.
            The default is the model's `out_of_scope_intent`, if it has one.
        threshold: Replaces the saved thresholds of `model`, as for `Predictor`. `baseline` keeps its thresholds.
        seed: Seeds the twins, the few-shot examples and the bootstrap.
        free: Whether to decode without constraints.
        batch_size: The maximum number of utterances in a batch, or of concurrent requests to a server.
        trust_remote_code: Whether to run code that comes with a model.
        distributed: The ranks that share the work. Every rank gets the whole report.
        **reader_kwargs: `encoding`, `columns`, `name` and `revision`, as for `read_examples`.
    """
    paths = {MODEL: model} if baseline is None else {BASELINE: baseline, MODEL: model}
    trained_paths = {role: path for role, path in paths.items() if not (prompting and role == MODEL)}
    manifests = {role: load_manifest(path, trust_remote_code) for role, path in trained_paths.items()}
    training_hashes = {role: TrainingHashes.load(path) for role, path in trained_paths.items()}
    calibrations = {role: manifests[role].calibration if role in manifests else UNCALIBRATED for role in paths}
    examples = load_model_split(data, split, "test", training_hashes.get(MODEL), **reader_kwargs)
    clean, out_of_scope_examples = split_by_scope(examples, out_of_scope, calibrations[MODEL].out_of_scope_intent)
    if threshold is not None and not out_of_scope_examples:
        LOG.warning("--threshold has no effect, as no row is out of scope. Name their intent with --out-of-scope.")
    train_examples = load_examples(train, None, "train", **reader_kwargs) if train is not None and trained_paths else []
    train_split = load_train_split(data, **reader_kwargs) if train is None and None in training_hashes.values() else []
    seen_utterances = {
        role: SeenUtterances.from_training(hashes, train_examples, train_split)
        for role, hashes in training_hashes.items()
    }
    suite = distributed.run_on_rank_zero(
        partial(
            EvaluationSuite,
            *(clean, pairs, perturbations, seed, out_of_scope_examples),
            corrected_hashes=frozenset[str]().union(
                *(hashes.corrected for hashes in training_hashes.values() if hashes)
            ),
            seen_hashes=frozenset[str]().union(*(seen.hashes for seen in seen_utterances.values())),
        )
    )
    _release_perturbation_models()

    trained_kinds = {role: hashes.perturbations if (hashes := training_hashes.get(role)) else None for role in paths}
    strategies = {role: manifest.format.name for role, manifest in manifests.items()}
    labels = {role: manifest.format.labels for role, manifest in manifests.items()}
    if prompting:
        task = PromptingTask.from_examples(prompting.train, prompting.shots, seed, suite.utterances)
        seen_utterances[MODEL], labels[MODEL] = SeenUtterances("shots", hash_utterances(task.shots)), task.labels
        strategies[MODEL] = f"{prompting.shots}-shot prompting"
    predictions, out_of_scope_predictions, extra_source_predictions = {}, {}, {}
    for role, path in paths.items():
        predictor: IntentSlotModel
        if prompting and role == MODEL:
            predictor = PromptedModel(str(path), prompting, seed, batch_size, trust_remote_code)
        else:
            predictor = Predictor(
                path,
                free=free,
                batch_size=batch_size,
                trust_remote_code=trust_remote_code,
                threshold=threshold if role == MODEL else None,
            )
            if out_of_scope in labels[role].intents:
                # Otherwise confidence in that intent would raise `in_scope_score`.
                predictor.calibration = replace(predictor.calibration, out_of_scope_intent=out_of_scope)
            calibrations[role] = predictor.calibration
        predictions[role], out_of_scope_predictions[role] = suite.predict_examples(predictor, role, distributed)
        if suite.extra_sources:
            extra_utterances = [example.words for example in suite.extra_sources]
            extra_source_predictions[role] = predictor.answer(extra_utterances, role, distributed)
        # Two large models may not fit in memory together.
        del predictor

    models = {role: {"path": str(path), "strategy": strategies[role]} for role, path in paths.items()}
    return Report(
        suite.build_provenance(data, split, "free" if free or prompting else "constrained", models),
        suite.sets,
        predictions,
        overlap={role: seen_utterances[role].find_overlap(clean) for role in paths},
        labels=labels,
        out_of_scope=OutOfScope(out_of_scope_examples, out_of_scope_predictions, calibrations)
        if out_of_scope_examples
        else None,
        trained_on=suite.classify_sets(trained_kinds),
        extra_sources=suite.extra_sources,
        extra_source_predictions=extra_source_predictions,
        input_paths=suite.collect_input_paths(data, train, prompting.train if prompting else None),
    )


def _release_perturbation_models() -> None:
    """Free the memory of paraphrasers and semantic filters. If torch is not imported, none was loaded."""
    if "torch" in sys.modules:
        from axolotl_ppcl.modeling.memory import release_device_memory

        release_device_memory()

"""Checking the input of `ppcl train` and choosing its recipe. Nothing here imports torch."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from axolotl_ppcl.data import Example, read_examples
from axolotl_ppcl.data.check import DataCheck
from axolotl_ppcl.data.labels import check_label_case
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.slot_lexicon import SlotLexicon, collect_entities
from axolotl_ppcl.data.training_hashes import TrainingHashes
from axolotl_ppcl.inference.manifest import MANIFEST_FILE_NAME, ModelManifest, find_manifest
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.workflows.statistics import DataStatistics

from .corrections import check_log
from .held_out import HeldOutData, select_held_out_data
from .recipe import TAGGER_STRATEGY, build_recipe
from .settings import OUT_OF_SCOPE_LABELS, choose_base_model

LOG = logging.getLogger(__name__)

MODEL_DIRECTORY_NAME = "model"


@dataclass(frozen=True)
class TrainingPlan:
    output_directory: Path
    recipe: dict[str, Any]
    statistics: DataStatistics
    # The train split, including any rows that `val_set_size` holds out.
    train: list[Example]
    held_out: HeldOutData
    test: list[Example]
    # The recipe has this label only if `train` does.
    out_of_scope: str | None
    slot_lexicon: SlotLexicon
    corrections_path: str | None
    # The manifest of `--init-from`.
    previous_manifest: ModelManifest | None


def plan_training(
    data: str,
    output_directory: Path,
    reader_options: ReaderOptions,
    *,
    base_model: str | None = None,
    init_from: str | None = None,
    pairs: str | None = None,
    out_of_scope: str | None = None,
    seed: int = 0,
) -> TrainingPlan:
    """Read and check `data`, and choose the recipe and the held-out examples. The keywords are the command's options.

    Raises:
        PPCLError: If an option is invalid, or with the location of every invalid row.
    """
    if pairs == "":
        raise PPCLError("--pairs: the path is empty. Name a table with the columns `clean` and `text`.")
    if base_model and init_from:
        raise PPCLError("--init-from and --base-model both name the initial model. Pass only one of them.")
    previous_manifest = _load_tagger_manifest(init_from) if init_from else None
    previous_label = previous_manifest.calibration.out_of_scope_intent if previous_manifest else None
    data_check = DataCheck.from_sources([data], reader_options)
    train, dev, test = _select_splits(data_check, data, reader_options)
    datasets = [{"path": _resolve_local_path(data), **reader_options.model_dump(exclude_defaults=True)}]
    corrections_path = None if pairs is None else _resolve_local_path(pairs)
    if corrections_path is not None and (labelled_log := check_log(corrections_path, train, dev + test)):
        datasets.append(labelled_log.dataset)
        check_label_case(train := train + labelled_log.examples)
    train_intents = {example.intent for example in train}
    all_intents = train_intents | {example.intent for example in dev + test}
    if out_of_scope is None:
        candidates = [*filter(None, [previous_label]), *OUT_OF_SCOPE_LABELS]
        out_of_scope = _find_out_of_scope_label(candidates, train_intents, all_intents)
    elif out_of_scope not in all_intents:
        raise PPCLError(
            f"--out-of-scope: no row has the intent {out_of_scope!r}. "
            f"Name one of: {', '.join(sorted(all_intents)):.300}."
        )
    if train_intents == {out_of_scope}:
        raise PPCLError(f"{data}: every training row is out of scope ({out_of_scope!r}). Add rows of other intents.")

    statistics = DataStatistics.from_examples(train, _has_slot_lookups(data_check.slot_lexicon, train))
    initial_model = _resolve_local_path(init_from or base_model or choose_base_model(statistics))
    previous_hashes = TrainingHashes.load(initial_model)
    held_out = select_held_out_data(
        train, dev, statistics, previous_hashes.trained if previous_hashes else frozenset(), seed
    )
    # Accuracy is undefined on rows that are all out of scope.
    if all(example.intent == out_of_scope for example in held_out.examples):
        held_out = HeldOutData([], "no rows")
    if test and all(example.intent == out_of_scope for example in test):
        raise PPCLError(f"{data}: every test row is out of scope ({out_of_scope!r}). Add test rows of other intents.")
    recipe = build_recipe(
        statistics,
        datasets,
        initial_model,
        output_directory.resolve() / MODEL_DIRECTORY_NAME,
        corrections_path=corrections_path,
        out_of_scope=out_of_scope if out_of_scope in train_intents else None,
        val_set_size=held_out.val_set_size,
        seed=seed,
    )
    if Path(initial_model).is_relative_to(Path(recipe["output_dir"]).resolve()):
        raise PPCLError(f"{output_directory}: training would overwrite {initial_model}. Choose another --out.")
    return TrainingPlan(
        output_directory,
        recipe,
        statistics,
        train,
        held_out,
        test,
        out_of_scope,
        data_check.slot_lexicon,
        corrections_path,
        previous_manifest,
    )


def _load_tagger_manifest(model: str) -> ModelManifest:
    manifest = find_manifest(_resolve_local_path(model))
    if manifest is None:
        raise PPCLError(
            f"--init-from: {model} has no {MANIFEST_FILE_NAME}. Name the `{MODEL_DIRECTORY_NAME}` directory that "
            "`ppcl train` wrote, or pass an encoder with --base-model."
        )
    if manifest.format.name != TAGGER_STRATEGY:
        raise PPCLError(
            f"--init-from: {model} is not a tagger, but has the format {manifest.format.name}. "
            "Omit the option, or continue from it as the `base_model` of a recipe."
        )
    return manifest


def _select_splits(
    data_check: DataCheck, data: str, reader_options: ReaderOptions
) -> tuple[list[Example], list[Example], list[Example]]:
    """Return the train, dev and test examples. Data with a single split is all training data, whatever its name."""
    if row_errors := data_check.row_errors:
        raise PPCLError("\n  ".join([f"{data}: correct or remove these rows ({len(row_errors):,}).", *row_errors]))
    splits = dict(data_check.splits)
    if len(splits) == 1:
        _, train = splits.popitem()
    elif "all" in splits:
        # Only some rows name a split. The reader accepts that unless they are marked as held out.
        train = read_examples(data, default_split="train", **reader_options.model_dump())
    elif not (train := splits.get("train", [])):
        raise PPCLError(f"{data}: there is no train split, only {', '.join(splits)}. Name the training rows `train`.")
    dev, test = splits.get("dev", []), splits.get("test", [])
    check_label_case(train)
    return train, dev, test


def _find_out_of_scope_label(
    candidates: Sequence[str], train_intents: Collection[str], all_intents: Collection[str]
) -> str | None:
    labels = (label for intents in (train_intents, all_intents) for label in candidates if label in intents)
    if label := next(labels, None):
        LOG.info(f"Treating the intent {label!r} as out of scope. --out-of-scope names another.")
    return label


def _has_slot_lookups(lexicon: SlotLexicon, train: Sequence[Example]) -> bool:
    """Whether `lexicon` lists values or synonyms for a slot that `train` has."""
    return bool(lexicon) and not collect_entities(train).isdisjoint(lexicon.collect_phrases(train))


def _resolve_local_path(name: str) -> str:
    """Make an existing path absolute, so that the recipe runs from any directory. A URL or Hub id is unchanged."""
    with suppress(OSError, RuntimeError):
        return str(Path(name).expanduser().resolve(strict=True))
    return name

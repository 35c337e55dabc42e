"""Selecting the examples that calibrate a model: a dev split, cross-validation folds or a hold-out."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import NamedTuple

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.training_hashes import hash_utterance, hash_utterances
from axolotl_ppcl.eval.sample_size import MIN_CALIBRATION_ROWS, count_utterances
from axolotl_ppcl.train.corpus import cluster_duplicates, split_stratified
from axolotl_ppcl.utils.hashing import hash_json
from axolotl_ppcl.workflows.statistics import DataStatistics

from .settings import FOLD_COUNT, choose_hold_out_size


class Fold(NamedTuple):
    train: list[Example]
    held_out: list[Example]


@dataclass(frozen=True)
class HeldOutData:
    # Each is unseen by the final model or, with `folds`, by the model of its fold. It may be empty.
    examples: list[Example]
    # Completes "The scores are on ...".
    description: str
    folds: list[Fold] = field(default_factory=list)
    val_set_size: int = 0


def select_held_out_data(
    train: Sequence[Example],
    dev: Sequence[Example],
    statistics: DataStatistics,
    previous_hashes: frozenset[str],
    seed: int,
) -> HeldOutData:
    """`previous_hashes` are the training utterances of the initial model, which no longer can be held out."""
    if dev:
        unseen_dev = _remove_seen_examples(dev, hash_utterances(train) | previous_hashes)
        intents = {example.intent for example in train}
        if count_utterances(example for example in unseen_dev if example.intent in intents) >= MIN_CALIBRATION_ROWS:
            return HeldOutData(unseen_dev, "the dev split")
    if val_set_size := choose_hold_out_size(statistics):
        trained, validation = split_stratified(train, val_set_size, seed)
        examples = _remove_seen_examples(validation, hash_utterances(trained) | previous_hashes)
        return HeldOutData(examples, "rows held out from training", val_set_size=val_set_size if examples else 0)
    folds = split_folds(train, previous_hashes, seed)
    examples = [example for fold in folds for example in fold.held_out]
    return HeldOutData(examples, f"out-of-fold predictions ({len(folds)} folds)", folds)


def split_folds(examples: Sequence[Example], previous_hashes: Container[str], seed: int) -> list[Fold]:
    """Return up to `FOLD_COUNT` folds, stratified by intent, with all duplicates of an utterance in one fold.

    Every fold trains on the utterances in `previous_hashes`, and on an utterance that is its intent's only one.
    """
    clusters = cluster_duplicates(examples)
    cluster_intents = {text: {examples[index].intent for index in indices} for text, indices in clusters.items()}
    cluster_counts = Counter(intent for intents in cluster_intents.values() for intent in intents)
    candidates = sorted(
        (min(intents), hash_json([seed, text]), clusters[text])
        for text, intents in cluster_intents.items()
        if all(cluster_counts[intent] > 1 for intent in intents)
        and not any(hash_utterance(examples[index].text) in previous_hashes for index in clusters[text])
    )
    indices_by_fold = defaultdict[int, set[int]](set)
    for fold_index, (*_, indices) in zip(cycle(range(FOLD_COUNT)), candidates):
        indices_by_fold[fold_index].update(indices)
    return [
        Fold(
            [example for index, example in enumerate(examples) if index not in held_out_indices],
            [examples[index] for index in sorted(held_out_indices)],
        )
        for held_out_indices in indices_by_fold.values()
    ]


def _remove_seen_examples(examples: Sequence[Example], seen_hashes: Container[str]) -> list[Example]:
    return [example for example in examples if hash_utterance(example.text) not in seen_hashes]

"""Reading a recipe's training and validation examples."""

import logging
from collections import defaultdict
from collections.abc import Container, Sequence
from itertools import islice
from typing import Self

from pydantic import Field

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.config.recipe import Recipe, get_reader_options
from axolotl_ppcl.data import Example, read_examples
from axolotl_ppcl.data.example import BUILT_IN_GROUPS
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.slot_lexicon import SlotLexicon, read_slot_lexicon
from axolotl_ppcl.data.training_hashes import hash_utterance
from axolotl_ppcl.utils.config_model import ConfigModel
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.hashing import hash_json

from .sampler import EpochSampler

LOG = logging.getLogger(__name__)

# A smoke test of one or two steps should still show whether each perturbation yields twins.
_MIN_SAMPLE_COUNT = 512


class SamplingConfig(ConfigModel):
    """The keys of Axolotl that decide which rows are sampled, so that `ppcl run` and training agree on them."""

    seed: int = 42
    val_set_size: float = Field(default=0, ge=0)
    curriculum_sampling: bool = False
    max_steps: int = 0
    batch_size: int = 0
    micro_batch_size: int = 1
    gradient_accumulation_steps: int = 1

    @classmethod
    def from_recipe(cls, recipe: Recipe) -> Self:
        return cls.parse_block({key: recipe[key] for key in cls.model_fields if recipe.get(key) is not None}, "recipe")

    @property
    def shuffle_seed(self) -> int | None:
        return None if self.curriculum_sampling else self.seed

    def count_rows_per_step(self, world_size: int) -> int:
        """Return the global batch size: the rows of one optimizer step, over all ranks."""
        return world_size * (self.batch_size or self.micro_batch_size * self.gradient_accumulation_steps)

    def compute_sampled_indices(self, example_count: int, twins_per_row: int, world_size: int = 1) -> set[int] | None:
        """Return the indices of the examples that are sampled before `max_steps`, or None if all of them may be."""
        rows_per_epoch = example_count * twins_per_row
        sample_count = max(self.max_steps * self.count_rows_per_step(world_size), _MIN_SAMPLE_COUNT)
        if self.max_steps <= 0 or sample_count >= rows_per_epoch:
            return None
        sampler = EpochSampler(rows_per_epoch, self.shuffle_seed)
        return {row_index // twins_per_row for row_index in islice(sampler, sample_count)}


def read_corpus(recipe: Recipe) -> tuple[list[Example], list[Example]]:
    """Return the training and validation examples. They are split before perturbation, so no twin leaks across."""
    group_dro = PPCLConfig.parse_block(recipe.get("ppcl"), "ppcl").group_dro
    extra_columns = [group_dro.by] if group_dro and group_dro.by not in BUILT_IN_GROUPS else []
    train = _read_entries(recipe["datasets"], "train", extra_columns)
    if recipe.get("test_datasets"):
        validation = _read_entries(recipe["test_datasets"], "dev")
        train_origins = {example.origin for example in train}
        if leaked := next((example for example in validation if example.origin in train_origins), None):
            raise PPCLError(
                f"test_datasets: {leaked.origin} is also a training row. Use another split, or set `val_set_size`."
            )
        return train, validation
    sampling = SamplingConfig.from_recipe(recipe)
    return split_stratified(train, sampling.val_set_size, sampling.seed)


def read_lexicon(recipe: Recipe) -> SlotLexicon:
    """Return the lookups, regexes and synonyms of the recipe's training data."""
    return SlotLexicon.merge(
        *(
            read_slot_lexicon(entry["path"], ReaderOptions.parse_block(get_reader_options(entry)))
            for entry in recipe["datasets"]
        )
    )


def select_unseen_examples(examples: Sequence[Example], trained_hashes: Container[str]) -> list[Example]:
    """Drop the examples in `trained_hashes`, which would favour the checkpoint or trial that memorized most."""
    unseen_examples = [example for example in examples if hash_utterance(example.text) not in trained_hashes]
    if unseen_examples and (seen_count := len(examples) - len(unseen_examples)):
        LOG.info(f"Leaving out {seen_count:,} of {len(examples):,} validation rows, which are training rows.")
    return unseen_examples


def split_stratified(examples: Sequence[Example], size: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Return training and validation examples, stratified by intent. Every intent keeps a training example.

    `size` is the number of validation examples, or their fraction if it is below 1.
    """
    if not size:
        return list(examples), []
    requested_count = size if size >= 1 else size * len(examples)
    clusters_by_intent = defaultdict(list)
    for text, indices in cluster_duplicates(examples).items():
        intent = min(examples[index].intent for index in indices)
        clusters_by_intent[intent].append((hash_json([seed, text]), indices))
    # Each intent's clusters get evenly spaced quantiles, so that every prefix of the sorted list is stratified.
    candidates = sorted(
        ((rank + 0.5) / len(clusters), sort_key, indices)
        for clusters in clusters_by_intent.values()
        for rank, (sort_key, indices) in enumerate(sorted(clusters)[:-1])
    )
    validation_indices: set[int] = set()
    for _, _, indices in candidates:
        if len(validation_indices) < requested_count:
            validation_indices.update(indices)
    if requested_count >= len(examples) or not validation_indices:
        raise PPCLError(
            f"val_set_size: holding out {size:g} of {len(examples)} rows would leave an intent without training rows. "
            "Lower it, or add rows."
        )
    train = [example for index, example in enumerate(examples) if index not in validation_indices]
    return train, [examples[index] for index in sorted(validation_indices)]


def cluster_duplicates(examples: Sequence[Example]) -> dict[str, list[int]]:
    """Group the indices that must stay in one split: an utterance, its duplicates, and its twins in the data."""
    text_by_id = {example.id: example.text for example in reversed(examples)}
    clusters = defaultdict(list)
    for index, example in enumerate(examples):
        text = text_by_id.get(example.source_id, example.source_id) if example.source_id else example.text
        clusters["".join(filter(str.isalnum, text.casefold())) or text].append(index)
    return clusters


def _read_entries(entries: Sequence[Recipe], default_split: str, extra_columns: Sequence[str] = ()) -> list[Example]:
    return [
        example
        for entry in entries
        for example in read_examples(
            entry["path"],
            entry.get("split"),
            default_split=default_split,
            extra_columns=extra_columns,
            **get_reader_options(entry),
        )
    ]

from dataclasses import replace
from itertools import islice

import pytest
from accelerate.data_loader import BatchSamplerShard
from torch.utils.data import BatchSampler

from axolotl_ppcl import make_twins
from axolotl_ppcl.train.corpus import SamplingConfig, split_stratified
from axolotl_ppcl.train.sampler import EpochSampler
from tests.support import tiny
from tests.support.training import ORONYMS, load_datasets


def test_split_keeps_duplicates_and_twins_with_their_source():
    duplicates = [replace(example, id=f"duplicate-{example.id}") for example in tiny.EXAMPLES]
    twins = [twin.example for twin in make_twins(tiny.EXAMPLES, *ORONYMS) if twin]
    for seed in range(10):
        train_ids, validation_ids = (
            {(example.source_id or example.id).removeprefix("duplicate-") for example in split}
            for split in split_stratified(tiny.EXAMPLES + duplicates + twins, 0.3, seed)
        )
        assert train_ids and validation_ids and not train_ids & validation_ids


def test_generated_twins_stay_in_split_of_their_source(recipe):
    datasets = load_datasets(recipe | {"val_set_size": 3})
    train_sequences, validation_sequences = (
        {tuple(pair[key]) for pair in dataset for key in ("input_ids", "twin_ids")} - {()}
        for dataset in (datasets.train_dataset, datasets.eval_dataset)
    )
    assert (len(datasets.train_dataset), len(datasets.eval_dataset)) == (5, 3)
    assert len(validation_sequences) > 3 and not train_sequences & validation_sequences


def test_training_file_is_rejected_as_validation_data(recipe):
    with pytest.raises(SystemExit, match="also a training row"):
        load_datasets(recipe | {"test_datasets": recipe["datasets"]})


@pytest.mark.parametrize("world_size", [1, 2, 3])
def test_sampled_indices_match_accelerate_shards(world_size):
    sampling = SamplingConfig(max_steps=50, micro_batch_size=4, gradient_accumulation_steps=3)
    batches = BatchSampler(EpochSampler(2 * 5000, sampling.shuffle_seed), 4, drop_last=False)
    shards = [islice(BatchSamplerShard(batches, world_size, rank), 50 * 3) for rank in range(world_size)]
    expected_indices = {row_index // 2 for shard in shards for batch in shard for row_index in batch}
    assert sampling.compute_sampled_indices(5000, 2, world_size) == expected_indices

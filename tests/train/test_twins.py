import json
import logging
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from torch.utils.data import DataLoader

from axolotl_ppcl import make_twins
from axolotl_ppcl.train.collator import PairCollator
from tests.support import tiny
from tests.support.training import load_datasets, load_flat_weights, run_training, write_recipe

# The twins of a custom kind are generated before training, and not in the data loader.
CUSTOM_KIND = f"{__name__}:append_filler"
PERTURBED_UTTERANCES = []


def append_filler(words, rng):
    PERTURBED_UTTERANCES.append(words)
    return [*words, rng.choice(["uh", "um", "er"])]


@pytest.fixture
def filtered_oronyms(encoder_directory):
    return {"kind": "oronym", "bertscore_model": str(encoder_directory), "bertscore_layer": 1, "min_bertscore": 0.01}


def test_run_without_any_twin_is_rejected(recipe, write_dataset):
    with pytest.raises(SystemExit, match="no training row got a twin"):
        load_datasets(recipe | {"datasets": write_dataset("stop", [tiny.EXAMPLES[1]])})


@pytest.mark.parametrize("fresh_twins", [False, True])
def test_each_epoch_has_twins_per_row_copies(recipe, monkeypatch, fresh_twins):
    batches, collate = [], PairCollator.__call__
    monkeypatch.setattr(PairCollator, "__call__", lambda self, pairs: batches.append(pairs) or collate(self, pairs))
    del recipe["max_steps"]
    recipe["ppcl"] = {"perturbations": ["glyph"], "twins_per_row": 2, "fresh_twins": fresh_twins}
    assert run_training(recipe | {"num_epochs": 3, "micro_batch_size": 16})[-1]["step"] == 3
    for batch in batches:
        assert sorted(Counter(tuple(pair["input_ids"]) for pair in batch).values()) == [2] * 8
    distinct_epochs = {frozenset(tuple(pair["twin_ids"]) for pair in batch) for batch in batches}
    assert len(distinct_epochs) == (3 if fresh_twins else 1)


def test_on_demand_dataset_size_does_not_grow_with_epochs(recipe):
    recipe["ppcl"] = {"perturbations": ["glyph"], "fresh_twins": True}
    short, long = (load_datasets(recipe | {"max_steps": count}).train_dataset for count in (2, 10**6))
    assert (len(short), len(long)) == (16, 8 * 10**6)
    assert len(pickle.dumps(long)) == pytest.approx(len(pickle.dumps(short)), abs=8)
    assert [long[index] for index in range(16)] == list(short)
    assert long[-8]["input_ids"] == long[0]["input_ids"] and long[-8]["twin_ids"] not in ([], long[0]["twin_ids"])


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("recipe_fixture", ["recipe", "tagger_recipe"])
def test_on_demand_pairs_do_not_depend_on_workers_or_order(recipe_fixture, request):
    config = {"perturbations": ["word_noise", "filler+typo", "slot_value"], "fresh_twins": True, "twins_per_row": 2}
    dataset = load_datasets(request.getfixturevalue(recipe_fixture) | {"ppcl": config, "max_steps": 6}).train_dataset
    # A forked worker needs no imports. The copy is what a spawned worker would receive.
    copy, options = pickle.loads(pickle.dumps(dataset)), {"batch_size": None, "collate_fn": dict}
    expected = list(DataLoader(dataset, **options))
    assert len({tuple(pair["twin_ids"]) for pair in expected}) > len(expected) / 2
    assert list(DataLoader(copy, num_workers=2, multiprocessing_context="fork", **options)) == expected
    assert [copy[index] for index in reversed(range(len(copy)))] == expected[::-1]


def test_twin_longer_than_sequence_len_is_dropped_from_its_pair(recipe):
    dataset = load_datasets(recipe | {"ppcl": {"perturbations": ["filler"]}}).train_dataset
    pair = dataset[0]
    limited = replace(dataset, pair_encoder=replace(dataset.pair_encoder, sequence_len=len(pair["input_ids"])))
    assert pair["twin_ids"] and (limited[0]["input_ids"], limited[0]["twin_ids"]) == (pair["input_ids"], [])


@pytest.mark.parametrize("overrides", [{}, {"curriculum_sampling": True}, {"gradient_accumulation_steps": 2}])
def test_short_run_generates_only_sampled_twins(recipe, monkeypatch, overrides):
    monkeypatch.setattr("axolotl_ppcl.train.corpus._MIN_SAMPLE_COUNT", 1)
    recipe |= {"ppcl": {"perturbations": [CUSTOM_KIND], "twins_per_row": 2}, "micro_batch_size": 1} | overrides
    pairs = load_datasets(recipe).train_dataset
    assert 0 < len({tuple(pair["input_ids"]) for pair in pairs if pair["twin_ids"]}) <= 4
    run_training(recipe)
    expected_weights = load_flat_weights(recipe["output_dir"])

    monkeypatch.setattr("axolotl_ppcl.train.corpus._MIN_SAMPLE_COUNT", 100)
    assert all(pair["twin_ids"] for pair in load_datasets(recipe).train_dataset)
    run_training(recipe)
    assert torch.equal(load_flat_weights(recipe["output_dir"]), expected_weights)


def test_preprocess_logs_pair_and_caches_twins(recipe, tmp_path, caplog, monkeypatch):
    from axolotl.cli.preprocess import do_cli as preprocess

    recipe["ppcl"] = {"perturbations": [CUSTOM_KIND], "twins_per_row": 2, "fresh_twins": True}
    recipe |= {"max_steps": 4, "val_set_size": 2}
    uncached = load_datasets(recipe)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["preprocess"])
    monkeypatch.setenv("AXOLOTL_IS_PREPROCESS", "1")
    monkeypatch.setattr(logging.getLogger("axolotl.ppcl"), "handlers", [caplog.handler])
    preprocess(str(write_recipe(recipe)))
    assert "twin prompt:   '> " in caplog.text and "twin response: '‹intent:" in caplog.text

    [cache_path] = tmp_path.rglob("ppcl-twins-*.json")
    stored = json.loads(cache_path.read_text())
    twin_keys = ["alignment", "id", "words", "spans", "source_id", "perturbation", "slots_known"]
    assert (list(stored), list(stored["train"][0][0][0])) == (["train", "validation", "notes"], twin_keys)

    PERTURBED_UTTERANCES.clear()
    cached = load_datasets(recipe)
    assert not PERTURBED_UTTERANCES
    for name in ("train_dataset", "eval_dataset"):
        assert list(getattr(cached, name)) == list(getattr(uncached, name))


def test_recipe_and_data_changes_invalidate_cache(recipe, tmp_path, write_dataset, filtered_oronyms):
    def load_pairs(**overrides):
        return json.dumps(list(load_datasets(recipe | overrides).train_dataset))

    recipe |= {"datasets": write_dataset("edited", tiny.EXAMPLES), "dataset_prepared_path": str(tmp_path / "prepared")}
    recipe["ppcl"] = {"perturbations": [filtered_oronyms]}
    original = load_pairs()
    assert load_pairs() == original
    variants = [
        original,
        load_pairs(seed=2),
        load_pairs(datasets=[recipe["datasets"][0] | {"type": "axolotl_ppcl.prompt_strategies.simple_tag"}]),
        load_pairs(ppcl={"perturbations": [filtered_oronyms], "label_tokens": False}),
        load_pairs(ppcl={"perturbations": [filtered_oronyms | {"max_words": 1}]}),
        load_pairs(ppcl={"perturbations": [filtered_oronyms | {"min_bertscore": 0.7}]}),
    ]
    data_path = tmp_path / "edited.jsonl"
    data_path.write_text(data_path.read_text().replace("monday", "sunday"))
    assert len({*variants, load_pairs()}) == len(variants) + 1


def test_concurrent_runs_share_inference_cache(filtered_oronyms, cache_directory):
    perturbation = filtered_oronyms | {"min_bertscore": 0.7}
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: make_twins(tiny.EXAMPLES, perturbation), range(3))
    assert any(first) and others == [first, first]

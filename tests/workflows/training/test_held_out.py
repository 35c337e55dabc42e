from collections import Counter
from dataclasses import replace

from axolotl_ppcl.data.training_hashes import hash_utterances
from axolotl_ppcl.workflows.statistics import DataStatistics
from axolotl_ppcl.workflows.training.held_out import select_held_out_data, split_folds
from tests.support.tiny import parse_example


def test_folds_are_stratified(examples):
    folds = split_folds(examples, frozenset(), seed=0)
    assert Counter(example for fold in folds for example in fold.held_out) == Counter(examples)
    for fold in folds:
        assert set(Counter(example.intent for example in fold.held_out).values()) == {4}
    assert folds != split_folds(examples, frozenset(), seed=1)


def test_folds_keep_duplicates_together(examples):
    duplicates = [replace(example, id=f"{example.id}!", words=(*example.words, "!")) for example in examples]
    for fold in split_folds(examples + duplicates, frozenset(), seed=0):
        assert hash_utterances(fold.train).isdisjoint(hash_utterances(fold.held_out))


def test_folds_train_on_singletons_and_previous_rows(examples):
    singleton = parse_example("good night", "goodbye", id="singleton")
    for fold in split_folds([*examples, singleton], hash_utterances(examples[:5]), seed=0):
        assert {singleton, *examples[:5]} <= set(fold.train)


def test_dev_split_needs_enough_unseen_rows(examples):
    statistics = DataStatistics.from_examples(examples)
    dev = [replace(example, words=("so", *example.words)) for example in examples]
    held_out = select_held_out_data(examples, dev + examples[:2], statistics, frozenset(), seed=0)
    assert (held_out.examples, held_out.folds) == (dev, [])
    for unusable_dev in (dev[:5], examples, [replace(example, intent="other") for example in dev]):
        assert select_held_out_data(examples, unusable_dev, statistics, frozenset(), seed=0).folds


def test_large_data_uses_hold_out():
    examples = [parse_example(f"item {index}", f"intent{index % 1000}", id=str(index)) for index in range(4000)]
    statistics = DataStatistics.from_examples(examples)
    held_out = select_held_out_data(examples, [], statistics, frozenset(), seed=0)
    assert (len(held_out.examples), held_out.val_set_size, held_out.folds) == (400, 400, [])
    assert select_held_out_data(examples, [], statistics, hash_utterances(examples), seed=0).val_set_size == 0

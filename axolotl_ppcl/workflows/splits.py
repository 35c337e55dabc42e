"""Selecting the training, validation and test examples of a workflow."""

from typing import Any, NamedTuple

from axolotl_ppcl.config.recipe import Recipe, get_reader_options
from axolotl_ppcl.data import Example, read_examples
from axolotl_ppcl.data.splits import MissingSplitError
from axolotl_ppcl.data.training_hashes import hash_utterances
from axolotl_ppcl.train.corpus import read_corpus
from axolotl_ppcl.utils.errors import PPCLError

# The fraction of the training data to hold out if the recipe has neither test nor validation data.
_DEFAULT_VAL_SET_SIZE = 0.2


class DataSplits(NamedTuple):
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    # The report's `data.source`.
    test_source: str
    # True if there is no test data, in which case `test` is `validation`.
    tests_on_validation: bool
    # The keys to add to the recipe so that training reads the same `train` and `validation`.
    recipe_overrides: dict[str, Any]


def select_splits(recipe: dict[str, Any], test_dataset: Recipe | None = None) -> DataSplits:
    """Read the recipe's data and select the test examples. Raise `PPCLError` if they are not held out from training.

    The test examples are the first available of: `test_dataset` (an entry with `path`, `split` and reader options),
    the `test` split of the first data set, the recipe's validation examples, and a new validation split.
    """
    if test_dataset:
        source = test_dataset["path"]
        test = read_examples(source, test_dataset["split"], default_split="test", **get_reader_options(test_dataset))
    else:
        source = recipe["datasets"][0]["path"]
        test = read_optional_split(recipe["datasets"][0], "test")
    has_held_out_data = test or recipe.get("test_datasets") or recipe.get("val_set_size")
    overrides = {} if has_held_out_data else {"val_set_size": _DEFAULT_VAL_SET_SIZE}
    train, validation = read_corpus(recipe | overrides)
    if tests_on_validation := not test:
        test, source = validation, "the validation rows"
    if has_shared_origin(test, train) or hash_utterances(test) <= hash_utterances(train):
        raise PPCLError("ppcl_run.test: the test rows are also training rows. Set it to other data or another split.")
    return DataSplits(train, validation, test, source, tests_on_validation, overrides)


def read_optional_split(dataset: Recipe, split: str) -> list[Example]:
    """Read `split` of a data set entry. Return an empty list if it has no such split."""
    try:
        examples = read_examples(dataset["path"], split, **get_reader_options(dataset))
    except MissingSplitError:
        return []
    # A file without splits matches any split that occurs in its name, such as `test` in `covid_test.csv`.
    return [example for example in examples if example.split]


def has_shared_origin(first: list[Example], second: list[Example]) -> bool:
    """Whether any row of an input file is in both lists."""
    return not {example.origin for example in first}.isdisjoint(example.origin for example in second)

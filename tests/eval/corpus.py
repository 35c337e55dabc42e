"""A corpus of two templates, and fixtures for a tiny model that generalizes to its unseen examples."""

import shutil
from dataclasses import replace
from functools import cache
from itertools import product
from random import Random

import pytest

from axolotl_ppcl.data.training_hashes import HASHES_FILE_NAME, TrainingHashes
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.training import create_recipe, run_training

TEMPLATES = {"weather": "{} {} rain in [place : {}]", "alarm": "{} {} wake me on [date : {}]"}
FILLER_WORDS = ["do", "it", "a", "i", "the", "set", "to", "for"]
EXAMPLES = [
    tiny.parse_example(template.format(*words), intent, id=str(index))
    for index, ((intent, template), *words) in enumerate(
        product(TEMPLATES.items(), FILLER_WORDS, FILLER_WORDS, ["rome", "monday", "today"])
    )
]
Random(0).shuffle(EXAMPLES)
TRAIN, DEV, TEST = EXAMPLES[:280], EXAMPLES[280:354], EXAMPLES[354:]
TRAINED_KIND, UNTRAINED_KIND = f"{__name__}:repeat_first_word", f"{__name__}:insert_rain"


def repeat_first_word(words, rng):
    return [words[0], *words]


def insert_rain(words, rng):
    """Many examples get the same twin, which the model classifies as `weather`."""
    return [words[0], "rain", "in", words[-1]]


def change_case_and_punctuation(example):
    return replace(example, words=(*map(str.upper, example.words), "?"))


def write_splits(path, **examples_by_split):
    examples = (replace(example, split=split) for split in examples_by_split for example in examples_by_split[split])
    write_json_lines(path, (example.to_json() for example in examples))
    return path


# A session fixture would run once for each conftest.py that imports it.
@cache
def train_model(base_model_directory, temporary_directory):
    """Return a directory with `rows.jsonl`, and with a `model` whose training held out 40 examples."""
    directory = temporary_directory / "corpus"
    data_path = write_splits(directory / "rows.jsonl", train=TRAIN, test=TEST)
    overrides = {"max_steps": 100, "val_set_size": 40, "eval_steps": 100, "ppcl": {"perturbations": [TRAINED_KIND]}}
    run_training(create_recipe(base_model_directory, data_path, directory / "model") | overrides)
    return directory


@pytest.fixture
def corpus_path(base_model_directory, tmp_path_factory):
    return train_model(base_model_directory, tmp_path_factory.getbasetemp()) / "rows.jsonl"


@pytest.fixture
def model_directory(corpus_path, tmp_path):
    return shutil.copytree(corpus_path.with_name("model"), tmp_path / "model")


@pytest.fixture
def model_without_hashes(corpus_path, tmp_path):
    ignore = shutil.ignore_patterns(HASHES_FILE_NAME)
    return shutil.copytree(corpus_path.with_name("model"), tmp_path / "without_hashes", ignore=ignore)


@pytest.fixture
def seen_examples(model_directory):
    return list(filter(TrainingHashes.load(model_directory).was_trained_on, TRAIN))

from dataclasses import replace

from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.workflows.study import Study
from eval.unseen import collect_training_substitutes, find_substitutes, generate_unseen_twins
from tests.support import tiny
from tests.support.files import write_split_data
from tests.support.training import ORONYMS, write_recipe


def test_substitutes_are_changed_words():
    source = tiny.parse_example("no more")
    assert find_substitutes(source, replace(source, words=("know", "more"))) == {"know"}


def test_unseen_twins_avoid_training_substitutes(recipe, tmp_path):
    study = Study(write_recipe(write_split_data(recipe, tmp_path, "train", "test")))
    training_substitutes = collect_training_substitutes(study)
    sources = {example.id: example for example in tiny.EXAMPLES}

    def collect_substitutes(excluded_words):
        twins = generate_unseen_twins(tiny.EXAMPLES, PerturbationConfig(**ORONYMS[0]), excluded_words)
        return {word for twin in twins for word in find_substitutes(sources[twin.source_id], twin)}

    unseen_substitutes = collect_substitutes(training_substitutes)
    assert unseen_substitutes and unseen_substitutes.isdisjoint(training_substitutes)
    assert collect_substitutes(set()) & training_substitutes

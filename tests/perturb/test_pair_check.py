from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl import PPCLError, make_twins
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.eval.suite import EvaluationSuite
from axolotl_ppcl.perturb import TwinGenerator, check_pair_sources
from axolotl_ppcl.perturb.join import join_pairs
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.workflows.demo.synthetic import generate_synthetic_examples
from tests.support import tiny

ID_MISMATCH = "ids are not those of the clean rows"
NEW_EXAMPLE = tiny.parse_example("how much is left in my account", "balance")


def renumber_examples(examples):
    return [replace(example, id=str(number), split=None) for number, example in enumerate(examples, 1)]


EXAMPLES = renumber_examples(generate_synthetic_examples(train_count=200, test_count=0))


def generate_twins(examples, kind="typo", seed=0):
    return [twin.example for twin in make_twins(examples, kind, seed=seed) if twin]


def test_zero_based_ids_are_rejected_in_training_and_evaluation(tmp_path):
    examples, path = renumber_examples(tiny.EXAMPLES[2:5]), tmp_path / "pairs.csv"
    path.write_text("id,text\n" + "".join(f"{index},{example.text}\n" for index, example in enumerate(examples)))
    message = rf"pairs\.csv:3: .*{ID_MISMATCH}.*names id '1'.*matches id '2'.*off by 1.*`id` column"
    with pytest.raises(PPCLError, match=message):
        TwinGenerator(examples[:1], [{"pairs": str(path)}], held_out=examples[1:])
    with pytest.raises(PPCLError, match=message):
        EvaluationSuite(examples, [path], [], seed=0)


@given(st.integers(0, 195), st.integers(1, 30), st.sampled_from(["typo", "speech"]))
def test_insertion_is_detected(index, count, kind):
    edited_examples = renumber_examples([*EXAMPLES[:index], *[NEW_EXAMPLE] * count, *EXAMPLES[index:]])
    with pytest.raises(PPCLError, match=ID_MISMATCH):
        check_pair_sources(edited_examples, generate_twins(EXAMPLES, kind))


@pytest.mark.parametrize(
    "edited_examples",
    [
        [*EXAMPLES[:-1], NEW_EXAMPLE, EXAMPLES[-1]],
        [*EXAMPLES[:100], *EXAMPLES[101:]],
        [*EXAMPLES[:50], EXAMPLES[70], *EXAMPLES[50:70], *EXAMPLES[71:]],
        Random(0).sample(EXAMPLES, len(EXAMPLES)),
    ],
    ids=["inserted_before_last", "deleted", "moved", "shuffled"],
)
def test_reordering_is_detected(edited_examples):
    with pytest.raises(PPCLError, match=ID_MISMATCH):
        check_pair_sources(renumber_examples(edited_examples), generate_twins(EXAMPLES))


def test_unrelated_pairs_are_rejected():
    rng, words = Random(0), [word for example in tiny.EXAMPLES for word in example.words]
    twins = [replace(NEW_EXAMPLE, words=tuple(rng.sample(words, 7)), source_id=example.id) for example in EXAMPLES]
    with pytest.raises(PPCLError, match="no closer to their rows than to random rows"):
        check_pair_sources(EXAMPLES, twins)


def test_insertion_within_one_intent_is_detected(tmp_path):
    examples, path = [replace(example, intent="intent") for example in EXAMPLES], tmp_path / "twins.jsonl"
    write_json_lines(path, (twin.to_json() for twin in generate_twins(examples)))
    with pytest.raises(PPCLError, match=rf"twins\.jsonl:\d+: .*{ID_MISMATCH}"):
        make_twins(
            renumber_examples([*examples[:150], replace(NEW_EXAMPLE, intent="intent"), *examples[150:]]),
            {"pairs": str(path)},
        )


@given(st.integers(1, 200), st.integers(0, 99), st.sampled_from(["speech+filler+typo", "slot_value", "casing+glyph"]))
def test_noisy_pairs_with_correct_ids_are_joined(tmp_path_factory, example_count, seed, kind):
    examples = renumber_examples(Random(seed).sample(EXAMPLES, example_count))
    path = tmp_path_factory.mktemp("pairs") / "log.jsonl"
    twins = generate_twins(examples, kind, seed)
    write_json_lines(path, ({"id": twin.source_id, "text": twin.text} for twin in twins))
    assert len(join_pairs(str(path), examples, ReaderOptions()).twins) == len(twins)


@pytest.mark.parametrize(
    "texts", [{40: EXAMPLES[41].text}, dict.fromkeys(range(200), "明天 下雨")], ids=["one", "translated"]
)
def test_single_mismatch_or_translation_is_accepted(tmp_path, texts):
    pairs = ({"id": example.id, "text": texts.get(index, example.text)} for index, example in enumerate(EXAMPLES))
    write_json_lines(tmp_path / "log.jsonl", pairs)
    assert len(join_pairs(str(tmp_path / "log.jsonl"), EXAMPLES, ReaderOptions()).twins) == len(EXAMPLES)

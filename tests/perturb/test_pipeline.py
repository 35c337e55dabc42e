import os
import pickle
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl import PPCLError, make_twins
from axolotl_ppcl.data.spans import decode_bio_tags
from axolotl_ppcl.perturb import TwinGenerator
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.utils.hashing import hash_json
from axolotl_ppcl.workflows.demo.synthetic import generate_synthetic_examples
from tests.support import tiny
from tests.support.perturb import (
    RULE_BASED_KINDS,
    collect_twin_texts,
    create_bertscore_config,
    create_example,
    draw_example,
)

MODEL_FREE_KINDS = [*RULE_BASED_KINDS, "filler+speech+abbreviation", "tests.support.perturb:repeat_word"]


@pytest.fixture(params=[*MODEL_FREE_KINDS, "pairs", "noisy_channel", "mixture", "filtered"])
def generator(request, unfiltered_options, tmp_path):
    """A generator for `tiny.EXAMPLES`. test_paraphraser.py covers `paraphrase`."""
    options = unfiltered_options | {"across_intents": True}
    if request.param in ("pairs", "noisy_channel"):
        path = tmp_path / "pairs.jsonl"
        write_json_lines(path, ({"id": 3, "text": f"will it rain in {name}"} for name in ("roam", "room", "home")))
        perturbations = [{request.param: str(path)}]
    elif request.param == "mixture":
        perturbations = [{kind: options} for kind in MODEL_FREE_KINDS]
    elif request.param == "filtered":
        perturbations = [create_bertscore_config(request.getfixturevalue("encoder_directory"), min_bertscore=0.8)]
    else:
        perturbations = [{request.param: options}]
    return TwinGenerator(tiny.EXAMPLES, perturbations)


def test_generator_pickles_before_and_after_use(generator):
    unused_copy = pickle.loads(pickle.dumps(generator))
    expected = list(generator.generate_twins(tiny.EXAMPLES, "0 1", per_row=2))
    assert any(expected)
    used_copy = pickle.loads(pickle.dumps(generator))
    for generator_copy in (unused_copy, used_copy):
        assert list(generator_copy.generate_twins(tiny.EXAMPLES, "0 1", per_row=2)) == expected


def test_twins_do_not_depend_on_batch(generator):
    unbatched = [next(generator.generate_twins([example], 3, per_row=2)) for example in reversed(tiny.EXAMPLES)]
    assert any(unbatched)
    assert list(generator.generate_twins(tiny.EXAMPLES, 3, per_row=2)) == unbatched[::-1]


def test_filtered_twins_do_not_depend_on_order(unfiltered_options, encoder_directory, tmp_path, monkeypatch):
    examples = generate_synthetic_examples(train_count=150, test_count=0)
    perturbations = [create_bertscore_config(encoder_directory, min_bertscore=0.8), {"synonym": unfiltered_options}]

    def generate_twins(sources, seed, cache_name):
        monkeypatch.setenv("PPCL_CACHE", str(tmp_path / cache_name))
        return {twin.example for twin in make_twins(sources, *perturbations, seed=seed) if twin}

    expected = generate_twins(examples, 5, "a")
    assert {twin.perturbation for twin in expected} == {"oronym", "synonym"}
    assert generate_twins(Random(0).sample(examples, len(examples)), 5, "b") == expected
    assert generate_twins(examples, 6, "b") != expected


def test_twins_do_not_depend_on_process(data_path, wordnet_directory, tmp_path):
    command = [sys.executable, "-m", "axolotl_ppcl", "perturb", data_path, "--twins-per-row=9", "--min-bertscore=0"]
    command += [f"--wordnet={wordnet_directory}", *(f"--kind={kind}" for kind in RULE_BASED_KINDS)]
    for hash_seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": hash_seed, "OMP_NUM_THREADS": hash_seed}
        subprocess.run([*command, "--out", tmp_path / f"{hash_seed}.jsonl"], env=environment, check=True)
    assert (tmp_path / "1.jsonl").read_text() == (tmp_path / "2.jsonl").read_text() != ""


@pytest.mark.parametrize(
    ("kind", "expected_digest"),
    [
        ("oronym", "90a6b256af83"),
        ("speech", "74c78bdee890"),
        ("typo", "341a25f614fb"),
        ("casing", "fa31bf3396ed"),
        ("punctuation", "ee8352fa72af"),
    ],
)
def test_seed_reproduces_released_twins(kind, expected_digest):
    source = create_example("Please don't wake me at eight , I want two ice cream cones in Illinois !")
    texts = [make_twins([source], {kind: {"min_bertscore": 0}}, seed=seed)[0].example.text for seed in range(100)]
    assert hash_json(texts).startswith(expected_digest)


@pytest.mark.parametrize("kind", MODEL_FREE_KINDS)
def test_twin_changes_words_and_keeps_labels(kind, unfiltered_options):
    twins = []

    @given(draw_example(), st.integers(0, 99))
    def check_twin(source, seed):
        [twin] = make_twins([source], {kind: unfiltered_options}, seed=seed)
        assert [twin] == make_twins([source], {kind: unfiltered_options}, seed=seed)
        if twin is None:
            return
        twins.append(twin)
        example = twin.example
        assert len(example.words) == len(example.tags) == len(twin.alignment)
        assert example.words != source.words and example.text.split() == list(example.words)
        assert (example.intent, example.source_id, example.perturbation) == ("intent", "7", kind)
        assert decode_bio_tags(example.tags) == example.spans
        for source_span, span in zip(source.spans, example.spans, strict=True):
            source_indices = set(twin.alignment[span.start : span.end]) - {None}
            assert span.label == source_span.label
            assert source_indices and source_indices <= set(range(source_span.start, source_span.end))

    check_twin()
    assert len(twins) >= 5


@pytest.mark.parametrize("kind", RULE_BASED_KINDS)
def test_generation_terminates_without_candidates(kind, unfiltered_options):
    sources = [tiny.parse_example("stop stop stop", "stop"), tiny.parse_example("hey zorblat", "hey")]
    for source, twin in zip(sources, make_twins(sources, {kind: unfiltered_options}), strict=True):
        assert twin is None or twin.example.words != source.words


def test_weights_set_mixture():
    examples = generate_synthetic_examples(train_count=400, test_count=0)
    twins = make_twins(examples, {"glyph": {"weight": 3}}, "casing")
    kind_counts = Counter(twin.example.perturbation for twin in twins)
    assert kind_counts["glyph"] / len(examples) == pytest.approx(0.75, abs=0.06)


def test_twins_of_one_example_are_distinct():
    examples = generate_synthetic_examples(train_count=400, test_count=0)[:20]
    for twins in TwinGenerator(examples, ["glyph"]).generate_twins(examples, per_row=3):
        assert len({twin.example.words for twin in twins}) == len({twin.example.id for twin in twins}) == 3


def test_chain_requires_change_from_every_step():
    assert collect_twin_texts("abbreviation+casing", create_example("you")) == {"U"}
    assert not collect_twin_texts("abbreviation+casing", create_example("zorblat"))


@pytest.mark.parametrize("kind", ["oronym", "speech", "filler", "paraphrase", "typo+abbreviation"])
def test_english_only_kind_rejects_other_locale(kind):
    german_example = create_example("wecke mich", "de-DE")
    with pytest.raises(PPCLError, match="locale is de-DE"):
        make_twins([replace(german_example, locale="en_GB"), german_example], kind)
    assert make_twins([german_example], "typo")[0]


def test_low_yield_logs_reason(caplog):
    assert make_twins([create_example("点")], "casing") == [None]
    assert "almost none, because: no letter has another case" in caplog.text

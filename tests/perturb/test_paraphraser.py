"""The `paraphrase` kind with tiny trained models."""

import pickle

import pytest

from axolotl_ppcl import PPCLError, make_twins
from axolotl_ppcl.perturb import TwinGenerator
from axolotl_ppcl.perturb.paraphraser import Paraphraser
from tests.support import tiny

PARAPHRASES = {"will it rain in rome": "In Rome will it rain?", "no more": "stop", "drop the four one": "drop the one"}
EXAMPLES = [example for example in tiny.EXAMPLES if example.text in PARAPHRASES]


@pytest.fixture(scope="module", params=["chat", "seq2seq"])
def paraphrase_spec(request, tmp_path_factory):
    return {
        "kind": "paraphrase",
        "paraphrase_model": str(tiny.save_paraphraser(tmp_path_factory.mktemp("model"), request.param, PARAPHRASES)),
        "prompt": "{text}",
        "entailment_model": str(tiny.save_entailment_model(tmp_path_factory.mktemp("nli"))),
    }


def test_paraphrases_are_projected_filtered_and_counted(paraphrase_spec):
    generator = TwinGenerator(EXAMPLES, [paraphrase_spec | {"temperature": 0.1}])
    [reordered_twin], [slotless_twin], no_twins = generator.generate_twins(EXAMPLES)
    assert reordered_twin.example.text == "in rome will it rain"
    assert (reordered_twin.example.tags[1], reordered_twin.alignment[1]) == ("B-place", 4)
    assert slotless_twin.example.text == "stop"
    assert (no_twins, generator.stats[0].rejection_counts) == ([], {"it loses a slot value": 4})
    assert make_twins(EXAMPLES, paraphrase_spec | {"temperature": 0.1, "min_entailment": 0.995}) == [None] * 3


def test_sample_does_not_depend_on_batch(paraphrase_spec):
    paraphraser = Paraphraser(paraphrase_spec["paraphrase_model"], "{text}", 3.0)
    requests = [("no more", str(seed)) for seed in range(30)]
    [batched] = paraphraser(requests)
    assert len(set(batched.values())) > 2
    assert all(next(paraphraser([request])) == {request: batched[request]} for request in requests)


def test_generator_pickles_without_models(paraphrase_spec, cache_directory):
    generator = TwinGenerator(EXAMPLES, [paraphrase_spec])
    expected = list(generator.generate_twins(EXAMPLES))
    state = pickle.dumps(generator)
    assert any(expected) and b"transformers" not in state
    for path in cache_directory.glob("*.sqlite"):
        path.unlink()
    generator_copy = pickle.loads(state)
    assert [next(generator_copy.generate_twins([example])) for example in EXAMPLES] == expected


def test_interrupted_run_reuses_finished_batches(paraphrase_spec, cache_directory, monkeypatch):
    generate_batch, batches = Paraphraser._generate_batch, []

    def interrupt_second_batch(self, prompts, requests):
        batches.append(requests)
        if len(batches) == 2:
            raise KeyboardInterrupt
        return generate_batch(self, prompts, requests)

    monkeypatch.setattr(Paraphraser, "_generate_batch", interrupt_second_batch)
    with pytest.raises(KeyboardInterrupt):
        make_twins(EXAMPLES, paraphrase_spec)
    twins = make_twins(EXAMPLES, paraphrase_spec)
    assert batches[2] == batches[1] and batches[0] not in batches[1:]
    monkeypatch.delattr(Paraphraser, "__init__")
    assert make_twins(EXAMPLES, paraphrase_spec) == twins


def test_base_model_is_rejected(base_model_directory):
    with pytest.raises(PPCLError, match="neither a seq2seq nor a chat model"):
        make_twins(EXAMPLES, {"kind": "paraphrase", "paraphrase_model": str(base_model_directory)})

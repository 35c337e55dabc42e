"""Checks on the checkpoints that the filters and the paraphraser load."""

import json

import pytest
from safetensors.torch import load_file, save_file

from axolotl_ppcl import PPCLError
from axolotl_ppcl.modeling.generation import TextGenerator
from axolotl_ppcl.perturb.filters.bertscore import BertScorer
from axolotl_ppcl.perturb.filters.entailment import EntailmentScorer
from tests.support import tiny
from tests.support.perturb import TEXT_PAIRS, compute_bertscores, save_encoder_family


def remove_tensors(directory, name_substring):
    tensors = load_file(directory / "model.safetensors")
    remaining_tensors = {name: tensor.clone() for name, tensor in tensors.items() if name_substring not in name}
    assert len(remaining_tensors) < len(tensors)
    save_file(remaining_tensors, directory / "model.safetensors", {"format": "pt"})
    return str(directory)


@pytest.mark.parametrize(
    ("save_model", "name_substring", "load_model"),
    [
        (tiny.save_encoder, "layer.0.output.dense", lambda model: BertScorer(model, 1)),
        (tiny.save_entailment_model, "classifier.dense", EntailmentScorer),
        (lambda directory: tiny.save_model(directory, "llama"), "layers.1.mlp", TextGenerator),
        (lambda directory: save_encoder_family(directory, "t5"), "decoder.block.0", TextGenerator),
    ],
    ids=["bertscore", "entailment", "chat", "seq2seq"],
)
def test_missing_tensors_are_rejected(tmp_path, save_model, name_substring, load_model):
    with pytest.raises(PPCLError, match=f"tensors are missing, such as .*{name_substring}"):
        load_model(remove_tensors(save_model(tmp_path), name_substring))


@pytest.mark.parametrize(("family", "name_substring"), [("roberta", "pooler"), ("t5", "decoder")])
def test_bertscore_needs_no_pooler_or_decoder(tmp_path, family, name_substring):
    expected = compute_bertscores(save_encoder_family(tmp_path, family), TEXT_PAIRS)
    assert compute_bertscores(remove_tensors(tmp_path, name_substring), TEXT_PAIRS) == expected


@pytest.mark.parametrize("file_name", ["generation_config.json", "config.json"])
def test_generation_ignores_checkpoint_decoding_settings(tmp_path, file_name):
    prompts = [[20, 21, 20, 21, 20]]
    expected = TextGenerator(str(tiny.save_model(tmp_path, "llama"))).generate(prompts, 30)
    settings = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 9.0, "no_repeat_ngram_size": 1}
    settings |= {"num_beams": 3, "max_new_tokens": 2, "suppress_tokens": list(range(2, 200))}
    stored_config = json.loads((tmp_path / file_name).read_text())
    (tmp_path / "generation_config.json").unlink()
    (tmp_path / file_name).write_text(json.dumps(stored_config | settings))
    assert TextGenerator(str(tmp_path)).generate(prompts, 30) == expected

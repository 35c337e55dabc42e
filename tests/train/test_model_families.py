"""Each model family through Axolotl: the loss against the reference equations, and decoding against a plain decoder."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from axolotl_ppcl import Predictor
from axolotl_ppcl.loss import LOSS_TERMS
from tests.support import reference, tiny
from tests.support.training import LORA, load_datasets, run_training

# Config overrides by model type. A `vocab_size` of 600 exceeds the tokenizer's, as in the real Qwen models.
MODEL_OVERRIDES = {
    "llama": {"tie_word_embeddings": True},
    "qwen2": {"tie_word_embeddings": False, "vocab_size": 600},
    "qwen3": {"tie_word_embeddings": True, "vocab_size": 600},
    "mistral": {"sliding_window": 8},
    "gemma2": {"final_logit_softcapping": 2.0, "sliding_window": 8},
    "gemma3_text": {"final_logit_softcapping": 2.0, "sliding_window": 8},
    "phi": {},
    "phi3": {},
    "granite": {"logits_scaling": 4.0, "embedding_multiplier": 3.0},
    "gpt2": {},
}
METHODS = {"full": {}, "lora": LORA}
# Full fine-tuning has fp32 weights, so it runs in bf16 only for each type of norm, LM head and logit transform.
BF16_CASES = [
    *((model_type, "lora") for model_type in MODEL_OVERRIDES),
    *((model_type, "full") for model_type in ("llama", "gemma2", "phi", "granite", "gpt2")),
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model_type", MODEL_OVERRIDES)
def test_loss_and_predictions_match_reference(recipe, tmp_path, model_type, method):
    """The first checkpoint, as `Predictor` loads it, must have the loss that training logged for the second step."""
    base_directory = tiny.save_model(
        tmp_path / "base", model_type, initializer_range=0.2, **MODEL_OVERRIDES[model_type]
    )
    if model_type == "phi":
        model = AutoModelForCausalLM.from_pretrained(base_directory)
        torch.nn.init.normal_(model.lm_head.bias)
        model.save_pretrained(base_directory)
    recipe |= METHODS[method] | {"base_model": str(base_directory), "learning_rate": 0.01}
    recipe |= {"save_strategy": "steps", "save_steps": 1}
    pairs = list(load_datasets(recipe).train_dataset)
    log = run_training(recipe)[1]

    predictor = Predictor(tmp_path / "out/checkpoint-1")
    model, codec = predictor.backend.model, predictor.backend.codec
    with torch.no_grad():
        expected_terms = reference.compute_model_terms(model, pairs)
    assert [log[term] for term in LOSS_TERMS] == pytest.approx(expected_terms.tolist(), abs=2e-5)
    utterances = [example.words for example in tiny.EXAMPLES[:4]]
    for words, prediction in zip(utterances, predictor.answer(utterances), strict=True):
        expected = reference.decode_without_cache(model, codec, words)
        assert (prediction.intent, prediction.domain) == (expected.intent, expected.domain)
        assert prediction.spans == expected.spans


@pytest.mark.parametrize(("model_type", "method"), BF16_CASES)
def test_bf16_trains_and_validates(recipe, tmp_path, emulate_bf16, model_type, method):
    base_directory = tiny.save_model(tmp_path / "base", model_type, **MODEL_OVERRIDES[model_type])
    recipe |= METHODS[method] | {"base_model": str(base_directory), "bf16": "auto"}
    recipe |= {"val_set_size": 2, "eval_steps": 3, "eval_on_start": False, "max_steps": 3}
    validation_pairs = list(load_datasets(recipe).eval_dataset)
    log = run_training(recipe)
    first_loss, _, last_loss = (entry["ce_clean"] for entry in log if "ce_clean" in entry)
    assert last_loss < first_loss
    with torch.no_grad():
        expected_terms = reference.compute_model_terms(Predictor(tmp_path / "out").backend.model, validation_pairs)
    validation_loss = [entry["eval_ce_clean"] for entry in log if "eval_ce_clean" in entry][-1]
    assert validation_loss == pytest.approx(expected_terms[0].item(), rel=0.005)

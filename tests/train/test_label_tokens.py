import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support.training import run_training


def test_label_token_starts_at_mean_word_embedding(recipe):
    run_training(recipe | {"learning_rate": 1e-12})
    tokenizer = AutoTokenizer.from_pretrained(recipe["output_dir"])
    model = AutoModelForCausalLM.from_pretrained(recipe["output_dir"])
    token_id = tokenizer.convert_tokens_to_ids("‹intent:alarm_set›")
    for weight in (model.get_input_embeddings().weight, model.get_output_embeddings().weight):
        assert torch.allclose(weight[token_id], weight[tokenizer.encode(" alarm set")].mean(0), atol=1e-7)


def test_frozen_label_tokens_are_rejected(recipe):
    with pytest.raises(SystemExit, match="unfrozen_parameters"):
        run_training(recipe | {"unfrozen_parameters": ["model.layers.0"]})

import json
import shutil
from functools import cache

import pytest
import torch
from safetensors.torch import load_file, save_file

from axolotl_ppcl import Predictor
from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.inference.provenance import AdapterBase
from tests.support import tiny
from tests.support.training import ECHO


@pytest.fixture(scope="session")
def codec():
    """The echo format with label tokens. Tests must not modify its tokenizer."""
    return tiny.create_codec()


@pytest.fixture(scope="session")
def get_predictor(trained_model_directory):
    """A function that returns a shared `Predictor` of the trained model."""
    return cache(lambda free=False: Predictor(trained_model_directory, free=free))


@pytest.fixture
def model_copy_directory(trained_model_directory, tmp_path):
    return shutil.copytree(trained_model_directory, tmp_path / "model")


@pytest.fixture
def update_json():
    def update_file(path, **values):
        path.write_text(json.dumps(json.loads(path.read_text()) | values))

    return update_file


@pytest.fixture
def remove_tensor():
    def remove_first_match(path, name_part):
        tensors = load_file(path)
        del tensors[next(name for name in tensors if name_part in name)]
        save_file({name: tensor.clone() for name, tensor in tensors.items()}, path, {"format": "pt"})

    return remove_first_match


@pytest.fixture
def save_adapter(codec):
    """A function that saves a random adapter with label tokens and 3 untrained embedding rows.

    It returns a function that asserts that `Predictor` loads a model with the same logits.
    """
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    from axolotl_ppcl.inference.backends.adapter import initialize_added_rows

    def save_random_adapter(directory, base_model, save_embedding_layers=False, modules_to_save=None, **options):
        model = AutoModelForCausalLM.from_pretrained(base_model, **options)
        base_row_count = model.config.vocab_size
        model.resize_token_embeddings(len(codec.tokenizer) + 3, mean_resizing=False)
        if not save_embedding_layers:
            initialize_added_rows(model, base_row_count)
        adapter_base = AdapterBase.from_model(model, str(base_model), options.get("revision"))
        manifest = ModelManifest.from_model(model, codec, adapter_base)
        layers = (
            ["embed_tokens"] if model.config.tie_word_embeddings or modules_to_save else ["embed_tokens", "lm_head"]
        )
        indices = dict.fromkeys(layers, codec.tokenizer.convert_tokens_to_ids(list(codec.format.added_tokens)))
        config = LoraConfig(target_modules=["q_proj"], trainable_token_indices=indices, modules_to_save=modules_to_save)
        model = get_peft_model(model, config).eval()
        for parameter in model.parameters():
            if parameter.requires_grad:
                torch.nn.init.normal_(parameter, std=0.1)
        model.save_pretrained(directory, save_embedding_layers=save_embedding_layers)
        codec.tokenizer.save_pretrained(directory)
        manifest.save(directory)
        input_ids = torch.tensor([[2, 30, 40, 50]])
        expected = model(input_ids).logits
        return lambda: torch.testing.assert_close(
            Predictor(directory).backend.model(input_ids).logits, expected, atol=1e-4, rtol=1e-4
        )

    return save_random_adapter


@pytest.fixture
def resolve_format():
    """A function that returns the format that training would use, for the recipe keys in its keyword arguments."""
    from axolotl.utils.dict import DictDefault

    from axolotl_ppcl.train.prompt_format import resolve_prompt_format

    def resolve_from_keys(tokenizer=None, cfg=None, **keys):
        cfg = DictDefault() if cfg is None else cfg
        cfg.update({"datasets": [{"path": "x", "type": ECHO}]} | keys)
        return resolve_prompt_format(cfg, None, tiny.EXAMPLES, tokenizer or tiny.create_tokenizer())

    return resolve_from_keys

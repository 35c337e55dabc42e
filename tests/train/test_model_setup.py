from transformers import AutoModelForCausalLM, AutoTokenizer

from axolotl_ppcl import Predictor
from tests.support import tiny
from tests.support.training import LORA, run_training


def test_plain_generate_decodes_greedily(trained_model_directory):
    tokenizer = AutoTokenizer.from_pretrained(trained_model_directory)
    model = AutoModelForCausalLM.from_pretrained(trained_model_directory)
    assert not model.generation_config.do_sample
    output_ids = model.generate(**tokenizer("> no more\n", return_tensors="pt"))
    assert tokenizer.decode(output_ids[0], skip_special_tokens=True) == (
        "> no more\n‹intent:audio_stop›‹domain:audio› no‹tag:O› more‹tag:O›"
    )


def test_sequence_len_is_limited_to_position_embeddings(recipe, tmp_path):
    from axolotl.cli.merge_lora import do_cli as merge_lora

    recipe |= {"base_model": str(tiny.save_model(tmp_path / "base", "gpt2")), "sequence_len": 2048}
    run_training(recipe)
    run_training(recipe | LORA | {"output_dir": str(tmp_path / "adapter")})
    merge_lora(str(tmp_path / "adapter.yml"))
    for directory in ("out", "adapter/merged"):
        assert Predictor(tmp_path / directory).backend.model.config.n_positions == 256

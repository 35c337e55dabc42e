"""The data, models and hardware that all implementations share."""

import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from axolotl_ppcl.data import Example, Labels, read_examples
from axolotl_ppcl.modeling.devices import get_default_device, get_inference_dtype
from axolotl_ppcl.prompt_strategies import import_format_class
from axolotl_ppcl.prompt_strategies.codec import Codec
from axolotl_ppcl.workflows.demo.synthetic import generate_synthetic_examples

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

DISTILGPT2, SMOLLM2 = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"
# As in the example recipes: equal to GPT-2's `gelu_new`, in one fused kernel.
FUSED_GELU = {"activation_function": "gelu_pytorch_tanh"}

_SHAPE_KEYS = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
MODEL_SHAPES = {
    "llama-7b": dict(zip(_SHAPE_KEYS, (32_000, 4096, 11_008, 32, 32), strict=True)),
    "llama-3-8b": dict(zip(_SHAPE_KEYS, (128_256, 4096, 14_336, 32, 32), strict=True), num_key_value_heads=8),
    "tiny": dict(zip(_SHAPE_KEYS, (2048, 32, 64, 2, 2), strict=True)),
}


class BenchmarkSetup(NamedTuple):
    massive_source: str
    snips_source: str
    # A key of `MODEL_SHAPES`. If it is set, models have random weights and the data is synthetic.
    shape: str | None
    # A Python executable whose environment has nlpaug and TextAttack.
    augmenter_python: str

    def load_examples(self, split: str) -> list[Example]:
        if self.shape:
            examples = generate_synthetic_examples(train_count=1000, test_count=50 if self.shape == "tiny" else 3000)
            return [example for example in examples if example.split == split]
        return read_examples(self.massive_source, split)

    def load_codec(self, model_name: str, strategy: str = "echo") -> Codec:
        from transformers import AutoTokenizer

        examples = self.load_examples("train") + self.load_examples("test")
        tokenizer = _train_tokenizer(examples) if self.shape else AutoTokenizer.from_pretrained(model_name)
        return create_codec(examples, tokenizer, strategy)

    def load_model(self, model_name: str, codec: Codec) -> "PreTrainedModel":
        from transformers import AutoModelForCausalLM, LlamaConfig

        from axolotl_ppcl.train.label_tokens import initialize_token_embeddings

        torch.manual_seed(0)
        if self.shape:
            with get_default_device():
                return AutoModelForCausalLM.from_config(LlamaConfig(**MODEL_SHAPES[self.shape]), dtype=get_dtype())
        overrides = FUSED_GELU if model_name == DISTILGPT2 else {}
        model = AutoModelForCausalLM.from_pretrained(model_name, dtype=get_dtype(), **overrides)
        model.resize_token_embeddings(len(codec.tokenizer), mean_resizing=False)
        initialize_token_embeddings(model, codec, list(codec.format.added_tokens))
        return model.to(get_default_device())


def create_codec(examples: Sequence[Example], tokenizer: "PreTrainedTokenizerBase", strategy: str) -> Codec:
    """Return a codec for the labels of `examples`. The format's label tokens are added to `tokenizer`."""
    format_class = import_format_class(f"axolotl_ppcl.prompt_strategies.{strategy}")
    prompt_format = format_class(Labels.from_examples(examples), format_class.label_tokens_by_default)
    tokenizer.add_tokens(list(prompt_format.added_tokens))
    return Codec(prompt_format, tokenizer)


def get_dtype() -> torch.dtype:
    return get_inference_dtype(get_default_device())


def is_bf16_enabled() -> bool:
    return get_dtype() == torch.bfloat16


def describe_machine() -> dict[str, Any]:
    """Describe the hardware and library versions, for the `machine` key of a results file."""
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": f"{match[1] if match else platform.machine()}, {torch.backends.cpu.get_cpu_capability()}",
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "dtype": str(get_dtype()).removeprefix("torch."),
        "versions": {name: version(name) for name in ("torch", "transformers", "peft")},
    }


def _train_tokenizer(examples: Sequence[Example]) -> "PreTrainedTokenizerBase":
    from transformers import GPT2Tokenizer

    prompts = [f"> {example.text}" for example in examples]
    return GPT2Tokenizer().train_new_from_iterator(prompts, 1500, show_progress=False)

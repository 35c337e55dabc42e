import pytest
import torch

from axolotl_ppcl.modeling.capabilities import list_model_types
from axolotl_ppcl.modeling.generation import TextGenerator
from tests.support import tiny

PREFIX = list(range(20, 40))


@pytest.mark.parametrize(
    ("model_type", "overrides"),
    [
        *((model_type, {"sliding_window": None}) for model_type in list_model_types("supports_shared_prefix")),
        ("mistral", {"sliding_window": 8}),
        ("gpt2", {}),
    ],
)
def test_prefix_cache_preserves_logits(tmp_path, model_type, overrides):
    generator = TextGenerator(str(tiny.save_model(tmp_path, model_type, initializer_range=0.2, **overrides)))

    def record_logits(prompts):
        step_logits = []
        generator.generate(prompts, 4, [lambda _, logits: step_logits.append(logits) or logits])
        return torch.stack(step_logits)

    batches = [[[*prefix, *range(start, start + 3)] for start in (50, 60, 70)] for prefix in (PREFIX, PREFIX[::-1])]
    expected = list(map(record_logits, batches))
    generator.prefill_prefix(*batches[0][:2])
    torch.testing.assert_close(list(map(record_logits, batches)), expected, atol=1e-4, rtol=1e-4)

"""One epoch on a sample of SNIPS through `accelerate launch`: PPCL against stock Axolotl."""

import os
import re
import sys
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import torch
import yaml
from transformers import AutoTokenizer

from axolotl_ppcl.data import Example, read_examples
from axolotl_ppcl.modeling.devices import choose_training_attention, get_default_device
from axolotl_ppcl.utils.atomic import write_json_lines

from .measuring import Measurement, compare_measurements, measure_command, round_significant
from .setup import DISTILGPT2, FUSED_GELU, BenchmarkSetup, create_codec, is_bf16_enabled

# On all 13,084 examples, the two runs take most of an hour on two cores.
_EXAMPLE_COUNT = 640
_BASE_RECIPE = {
    "base_model": DISTILGPT2,
    "overrides_of_model_config": FUSED_GELU,
    "output_dir": "model",
    "sequence_len": 512,
    "micro_batch_size": 32,
    "gradient_accumulation_steps": 1,
    "num_epochs": 1,
    "learning_rate": 3e-4,
    "save_strategy": "no",
    "bf16": is_bf16_enabled(),
    "attn_implementation": choose_training_attention(get_default_device(), is_bf16_enabled()),
}


def benchmark_epoch(setup: BenchmarkSetup) -> dict[str, Any]:
    examples = Random(0).sample(read_examples(setup.snips_source, "train"), _EXAMPLE_COUNT)
    # Sorting by length and padding to the longest sequence of a batch gives Axolotl the least possible padding.
    rival = _measure_training(
        _render_input_output_rows(examples),
        "input_output",
        plugins=[f"{__package__}.cpu_bf16.CPUBF16Plugin"],
        curriculum_sampling=True,
        pad_to_multiple_of=1,
        shuffle_merged_datasets=False,
    )
    ours = _measure_training(
        [example.to_json() for example in examples],
        "axolotl_ppcl.prompt_strategies.echo",
        plugins=["axolotl_ppcl.PPCLPlugin"],
        # `typo` is the fallback for examples that have no oronym.
        ppcl={"perturbations": [{"kind": "oronym", "min_bertscore": 0, "weight": 1000}, "typo"]},
    )
    expected_message = f"{_EXAMPLE_COUNT} of {_EXAMPLE_COUNT} training rows have a twin"
    if expected_message not in ours.result:
        raise SystemExit(f"epoch: every example must have a twin, but the training log lacks {expected_message!r}.")
    return compare_measurements(
        _extract_train_runtime(ours),
        _extract_train_runtime(rival),
        rows=_EXAMPLE_COUNT,
        whole_command={"ours": round_significant(ours.seconds), "rival": round_significant(rival.seconds)},
    )


def _render_input_output_rows(examples: list[Example]) -> list[dict[str, Any]]:
    """Return rows for Axolotl's `input_output` strategy, in the paper's format and sorted by length."""
    tokenizer = AutoTokenizer.from_pretrained(DISTILGPT2)
    encoded_examples = map(create_codec(examples, tokenizer, "structured_sentinel").encode_example, examples)
    return [
        {
            "segments": [
                {"label": False, "text": tokenizer.decode(encoded.prompt_ids)},
                {"label": True, "text": tokenizer.decode(encoded.response_ids)},
            ]
        }
        for encoded in sorted(encoded_examples, key=lambda encoded: len(encoded.prompt_ids + encoded.response_ids))
    ]


def _measure_training(rows: list[dict[str, Any]], strategy: str, **recipe: Any) -> Measurement:
    with TemporaryDirectory() as directory:
        write_json_lines(Path(directory, "rows.jsonl"), rows)
        recipe |= _BASE_RECIPE | {"datasets": [{"path": "rows.jsonl", "type": strategy}]}
        Path(directory, "recipe.yml").write_text(yaml.safe_dump(recipe))
        command = [sys.executable, "-m", "accelerate.commands.launch", "-m", "axolotl.cli.train", "recipe.yml"]
        variables = {"OMP_NUM_THREADS": str(torch.get_num_threads()), "PYTHONPATH": str(Path(__file__).parents[2])}
        return measure_command(command, run_count=1, cwd=directory, env=os.environ | variables)


def _extract_train_runtime(measurement: Measurement) -> Measurement:
    """Replace the command's time with the `train_runtime` that it logged, which excludes start-up."""
    seconds = float(re.findall(r"'train_runtime': '?([\d.e+]+)", measurement.result)[-1])
    return measurement._replace(run_seconds=[seconds])

"""The speed benchmark's correctness checks and output format. No test depends on a timing."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

from eval.speed.decode import prepare_generate
from eval.speed.measuring import compute_relative_error
from eval.speed.setup import BenchmarkSetup

ROOT = Path(__file__).parents[2]
# Installed packages that `--shape` must not import. It requires only torch, transformers, peft and pydantic.
BLOCKED_MODULES = [
    *("axolotl", "bert_score", "bitsandbytes", "confusable_homoglyphs", "datasets", "deepspeed", "joblib", "kernels"),
    *("lemminflect", "librosa", "liger_kernel", "nltk", "openai", "platformdirs", "pooch", "pyarrow", "rapidfuzz"),
    *("scipy", "sklearn", "tabulate", "textblob", "torchao"),
]
# Workers are forked instead of spawned, which avoids importing torch ten times. Their tasks are still pickled.
SCRIPT = f"""
import multiprocessing, sys
sys.modules.update(dict.fromkeys({BLOCKED_MODULES}))
from eval.speed import __main__, measuring
measuring.get_context = lambda method: multiprocessing.get_context("fork")
__main__.main()
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    output_path = tmp_path_factory.mktemp("speed") / "speed.json"
    command = [sys.executable, "-c", SCRIPT, "--shape", "tiny", "--out", output_path]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True)
    return json.loads(output_path.read_text())


def test_losses_and_gradients_match_rivals_in_fp32(results):
    assert results["machine"]["dtype"] == "float32"
    assert list(results["loss"]["cases"]) == ["2k frozen", "2k trained"]
    assert max(entry["gap"] for entry in [results["step"], *results["loss"]["cases"].values()]) < 1e-4


def test_decoder_matches_generate_on_every_example(results):
    assert (results["decode"]["rows"], results["decode"]["same_answers"]) == (50, 1)


def test_results_have_keys_of_published_results(results):
    published = json.loads((ROOT / "eval/results/speed.json").read_text())
    assert results["loss"]["cases"]["2k frozen"].keys() == published["loss"]["cases"]["49k frozen"].keys()
    assert results["decode"].keys() == published["decode"].keys() - {"same_answers_in_fp32"}
    assert results["step"].keys() == published["step"].keys()
    assert results["step"]["ours"].keys() == published["step"]["ours"].keys()


def test_generate_agreement_detects_different_predictions():
    """A random model does not predict the gold labels, so the format mask must not force them."""
    setup = BenchmarkSetup("", "", "tiny", sys.executable)
    assert prepare_generate(setup, "echo", setup.load_examples("test"))().result < 0.1


@pytest.mark.parametrize("actual", [[1.0, [3.0, 4.3]], [math.nan, [3.0, 4.0]], [1.0, [math.nan, 4.0]]])
def test_different_results_abort_benchmark(actual):
    with pytest.raises(SystemExit, match="results differ"):
        compute_relative_error(actual, [1.0, [3.0, 4.0]])

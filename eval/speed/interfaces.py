"""Start-up time, latency and scaling of the command line and the Python API. These benchmarks have no rival."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from axolotl_ppcl.inference import Predictor
from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.utils.atomic import write_json_lines

from .measuring import Measurement, measure_command, measure_workload, round_significant
from .setup import DISTILGPT2, BenchmarkSetup

_COMMANDS = {
    "--help": "--help",
    "convert": "convert rows.jsonl --out converted.jsonl",
    "check": "check rows.jsonl",
    "score": "score --gold rows.jsonl --pred rows.jsonl",
    "perturb": "perturb rows.jsonl --kind synonym --min-bertscore 0 --out twins.jsonl",
    "predict": "predict model",
    "eval": "eval model --data rows.jsonl --perturb oronym --min-bertscore 0 --out report",
}
_START_UP_COMMANDS = ("--help", "convert", "check", "score")
# `growth` runs each command on this many rows, and on ten times as many.
_GROWTH_ROW_COUNTS = {"convert": 1000, "check": 1000, "score": 1000, "perturb": 1000, "predict": 100, "eval": 100}


def benchmark_start_up(setup: BenchmarkSetup) -> dict[str, Any]:
    with TemporaryDirectory() as directory:
        return {
            name: _measure_ppcl(name, setup, Path(directory), row_count=10, run_count=5).to_json()
            for name in _START_UP_COMMANDS
        }


def benchmark_latency(setup: BenchmarkSetup) -> dict[str, Any]:
    with _create_working_directory(setup) as directory:
        return measure_workload(_prepare_prediction, setup, directory / "model", run_count=21).to_json()


def benchmark_growth(setup: BenchmarkSetup) -> dict[str, Any]:
    entries = {}
    with _create_working_directory(setup) as directory:
        for name, row_count in _GROWTH_ROW_COUNTS.items():
            small = _measure_ppcl(name, setup, directory, row_count, run_count=1)
            large = _measure_ppcl(name, setup, directory, 10 * row_count, run_count=1)
            entries[name] = {
                "time_factor": round_significant(large.seconds / small.seconds),
                "memory_factor": round_significant(large.peak_mb / small.peak_mb),
                str(row_count): small.to_json(),
                str(10 * row_count): large.to_json(),
            }
    return entries


def _measure_ppcl(name: str, setup: BenchmarkSetup, directory: Path, row_count: int, run_count: int) -> Measurement:
    examples = Random(0).sample(setup.load_examples("train"), row_count)
    write_json_lines(directory / "rows.jsonl", (example.to_json() for example in examples))
    command = [sys.executable, "-m", "axolotl_ppcl", *_COMMANDS[name].split()]
    return measure_command(command, run_count, cwd=directory, input="\n".join(example.text for example in examples))


@contextmanager
def _create_working_directory(setup: BenchmarkSetup) -> Iterator[Path]:
    """Yield a temporary directory whose `model` subdirectory `Predictor` can load."""
    codec = setup.load_codec(DISTILGPT2)
    with TemporaryDirectory() as directory:
        model_directory = Path(directory, "model")
        setup.load_model(DISTILGPT2, codec).save_pretrained(model_directory)
        codec.tokenizer.save_pretrained(model_directory)
        ModelManifest(codec.format, len(codec.tokenizer)).save(model_directory)
        yield Path(directory)


def _prepare_prediction(setup: BenchmarkSetup, model_directory: Path) -> Callable[[], Any]:
    predictor, examples = Predictor(model_directory), cycle(Random(0).sample(setup.load_examples("test"), 100))
    return lambda: predictor.predict(next(examples).text)

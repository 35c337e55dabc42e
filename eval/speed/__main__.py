"""Benchmark PPCL against each rival implementation. Run it on an otherwise idle machine.

    python -m eval.speed [KEY]... [--massive DATA] [--snips DATA]
    python -m eval.speed loss step decode --shape llama-3-8b --out gpu.json

The second form requires only torch, transformers, peft and pydantic, and no data or download.
"""

import argparse
import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path

from .setup import MODEL_SHAPES, BenchmarkSetup, describe_machine

# The module that defines `benchmark_KEY` for each key. It is imported on demand, since its dependencies may be missing.
MODULE_BY_KEY = {
    **dict.fromkeys(("loss", "loss_memory", "loss_liger"), "loss"),
    "step": "step",
    "epoch": "epoch",
    **dict.fromkeys(("decode", "decode_paper"), "decode"),
    **dict.fromkeys(("perturb", "filter"), "twins"),
    **dict.fromkeys(("start_up", "latency", "growth"), "interfaces"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    key_help = f"Any of {', '.join(MODULE_BY_KEY)}."
    parser.add_argument("keys", nargs="*", choices=MODULE_BY_KEY, metavar="KEY", help=key_help)
    parser.add_argument("--massive", default="public:massive/en-US")
    parser.add_argument("--snips", default="public:snips")
    parser.add_argument("--shape", choices=MODEL_SHAPES, help="Use a random model of this shape, and synthetic data.")
    parser.add_argument("--augmenters", default=sys.executable, help="A Python executable with nlpaug and TextAttack.")
    parser.add_argument("--out", type=Path, help="Default: eval/results/speed.json, or speed-SHAPE.json beside it.")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    setup = BenchmarkSetup(arguments.massive, arguments.snips, arguments.shape, arguments.augmenters)
    file_name = f"speed-{setup.shape}.json" if setup.shape else "speed.json"
    output_path = arguments.out or Path(__file__).parents[1] / "results" / file_name
    os.environ |= {"AXOLOTL_DO_NOT_TRACK": "1", "TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}

    results = {"format_version": 1, "machine": describe_machine()}
    if arguments.keys and output_path.exists():
        previous_results = json.loads(output_path.read_text())
        if previous_results["machine"] == results["machine"]:
            results = previous_results
    for key in arguments.keys or (("loss", "step", "decode") if setup.shape else MODULE_BY_KEY):
        start = time.perf_counter()
        results[key] = getattr(import_module(f".{MODULE_BY_KEY[key]}", __package__), f"benchmark_{key}")(setup)
        output_path.write_text(json.dumps(results, indent=2) + "\n")
        print(f"{key}, after {time.perf_counter() - start:.0f} s: {json.dumps(results[key])}", flush=True)


if __name__ == "__main__":
    main()

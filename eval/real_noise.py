"""Score `ppcl train` on real noise, with and without a log of corrections, against the same recipe without twins.

    python -m eval.real_noise snips DATA TRANSCRIPT_DIRECTORY MISSPELLINGS_TSV
    python -m eval.real_noise massive DATA TRANSCRIPTS

SNIPS' transcripts are {train,test}.jsonl with `clean` and `text`. MASSIVE's have `id` and `text`.
The model without a log is that of `eval.tagger`. Repeat the command to resume after an interruption.
"""

import json
import subprocess
import sys
from pathlib import Path
from random import Random
from typing import Any

import click
import yaml

from axolotl_ppcl import evaluate, read_examples
from axolotl_ppcl.data.words import split_words
from axolotl_ppcl.eval.keys import BASELINE, MODEL
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.workflows.launch import launch_training

from .record import save_result
from .tagger import OUTPUT_DIRECTORY, measure_training

_SNIPS_LOG_SIZE = 300

type Rows = list[dict[str, Any]]


@click.group(help=__doc__)
def main() -> None:
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)


@main.command("snips")
@click.argument("data")
@click.argument("transcript_directory", type=Path)
@click.argument("misspellings_path", type=Path)
def measure_snips(data: str, transcript_directory: Path, misspellings_path: Path) -> None:
    log = Random(0).sample(_read_rows(transcript_directory / "train.jsonl"), _SNIPS_LOG_SIZE)
    models = _train_models("snips", data, log)
    result = _score_transcripts(models, data, transcript_directory / "test.jsonl")

    # A row with more tags than words cannot be read.
    header, *lines = misspellings_path.read_text().splitlines()
    valid_lines = [line for line in lines if len(line.split("\t")[1].split()) == len(line.split("\t")[3].split())]
    valid_path = OUTPUT_DIRECTORY / "snips-misspellings.tsv"
    valid_path.write_text("\n".join([header, *valid_lines]))
    for name, model in models.items():
        result[name]["misspellings"] = evaluate(model, valid_path).clean[MODEL]
    save_result("real_noise_snips", {"models": result}, "python -m eval.real_noise snips")


@main.command("massive")
@click.argument("data")
@click.argument("transcripts_path", type=Path)
def measure_massive(data: str, transcripts_path: Path) -> None:
    """All transcripts are of test rows. Those whose id is divisible by 4 are the log, and the others are scored."""
    examples = {example.id: example for example in read_examples(data, split="test")}
    log, changed_rows = [], []
    for row in _read_rows(transcripts_path):
        clean_text = examples[row["id"]].text
        if int(row["id"]) % 4 == 0:
            log.append({"clean": clean_text, "text": row["text"]})
        elif split_words(row["text"]) != split_words(clean_text):
            changed_rows.append(row)
    pairs_path = OUTPUT_DIRECTORY / "massive-transcripts.jsonl"
    write_json_lines(pairs_path, changed_rows)
    result = _score_transcripts(_train_models("massive", data, log), data, pairs_path)
    save_result("real_noise_massive", {"models": result}, "python -m eval.real_noise massive")


def _read_rows(path: Path) -> Rows:
    return list(map(json.loads, path.read_text().splitlines()))


def _train_models(name: str, data: str, log: Rows) -> dict[str, Path]:
    default_directory, log_directory = OUTPUT_DIRECTORY / f"{name}-0", OUTPUT_DIRECTORY / f"{name}-log"
    log_path = OUTPUT_DIRECTORY / f"{name}-corrections.jsonl"
    write_json_lines(log_path, log)
    baseline = _train_baseline(data, OUTPUT_DIRECTORY / f"{name}-baseline")
    measure_training(default_directory, data)
    measure_training(log_directory, data, "--pairs", str(log_path))
    return {BASELINE: baseline, "default": default_directory / "model", "log": log_directory / "model"}


def _train_baseline(data: str, directory: Path) -> Path:
    if not (directory / "model.safetensors").exists():
        recipe = yaml.safe_load(subprocess.check_output([sys.executable, "-m", "axolotl_ppcl", "init", data]))
        recipe["ppcl"] = {"perturbations": [], "intent_weight": recipe["ppcl"]["intent_weight"]}
        recipe_path, log_path = directory.with_suffix(".yml"), directory.with_suffix(".log")
        recipe_path.write_text(yaml.safe_dump(recipe | {"output_dir": str(directory)}))
        with log_path.open("w") as log_file:
            if not launch_training(recipe_path, [], log_file):
                raise SystemExit(f"Training failed. The log is {log_path}.")
    return directory


def _score_transcripts(models: dict[str, Path], data: str, pairs_path: Path) -> dict[str, dict[str, Any]]:
    result = {}
    for name, model in models.items():
        report = evaluate(model, data, pairs=[pairs_path], baseline=None if name == BASELINE else models[BASELINE])
        result[name] = {"clean": report.clean[MODEL], "transcripts": report.perturbed[pairs_path.stem][MODEL]}
    return result


if __name__ == "__main__":
    main()

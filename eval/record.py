"""Run a `ppcl` command, and save its scores to eval/results/, without utterances or predictions.

    python -m eval.record run example_configs/atis.yml [--data PATH]
    python -m eval.record sweep eval/studies/formats.yml [--data PATH]
    python -m eval.record eval|audit MODEL ... --out outputs/NAME

Repeat the command to resume after an interruption. Training and audits are timed, so keep the machine otherwise idle.
"""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import yaml

from .speed.setup import describe_machine

RESULTS_DIRECTORY = Path(__file__).parent / "results"

# Lists of rows and of curve points in an audit's findings. Only their lengths are saved.
_COUNTED_KEYS = ("failures", "flips", "suspects", "keywords", "reliability", "accuracy_by_coverage")
_MAX_RANKED_FINDINGS = 5


def main(command: str, *arguments: str) -> None:
    start_time = time.perf_counter()
    if exit_status := subprocess.run([sys.executable, "-m", "axolotl_ppcl", command, *arguments]).returncode:
        raise SystemExit(exit_status)
    if command in ("eval", "audit"):
        output_directory = Path(arguments[arguments.index("--out") + 1])
        timing = {"seconds": round(time.perf_counter() - start_time)} if command == "audit" else {}
        result = _read_scores(output_directory / "report.json") | timing
        save_result(output_directory.name, result, shlex.join(["ppcl", command, *arguments]))
    else:
        recipe_path = Path(arguments[0])
        save_result(recipe_path.stem, _read_study_result(command, recipe_path), f"ppcl {command} {recipe_path}")


def save_result(name: str, result: dict[str, Any], command: str) -> None:
    """Write `result` to eval/results/`name`.json, with the `command` and the machine that produced it."""
    content = result | {"command": command, "machine": describe_machine()}
    (RESULTS_DIRECTORY / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")


def _read_scores(report_path: Path) -> dict[str, Any]:
    report = json.loads(report_path.read_text())
    scores = {key: value for key, value in report.items() if key not in ("examples", "predictions")}
    return scores | ({"audit": _abridge_findings(scores["audit"])} if "audit" in scores else {})


def _abridge_findings(findings: dict[str, Any]) -> dict[str, Any]:
    top_findings = {key: findings[key][:_MAX_RANKED_FINDINGS] for key in ("groups", "shortcuts")}
    return json.loads(
        json.dumps(findings | top_findings),
        object_hook=lambda node: {key: len(value) if key in _COUNTED_KEYS else value for key, value in node.items()},
    )


def _read_study_result(command: str, recipe_path: Path) -> dict[str, Any]:
    recipe = yaml.safe_load(recipe_path.read_text())
    output_directory = Path(recipe["output_dir"])
    result = _read_scores(output_directory / ("report/report.json" if command == "run" else "sweep/sweep.json"))
    if "data" in result:
        result["data"]["source"] = recipe["datasets"][0]["path"]
    patterns = ["stage1", "ppcl", "baseline"] if command == "run" else ["stage1", "sweep/*"]
    paths = [path for pattern in patterns for path in sorted(output_directory.glob(pattern))]
    return result | {"training": {path.name: _read_training_cost(path) for path in paths if path.is_dir()}}


def _read_training_cost(stage_directory: Path) -> dict[str, int | None]:
    """`seconds` is None for a resumed stage, whose `train_runtime` covers only the last attempt."""
    summary = json.loads((stage_directory / "trainer_state.json").read_text())["log_history"][-1]
    is_resumed = "resuming from" in (stage_directory / "train.log").read_text(errors="replace")
    return {"steps": summary["step"], "seconds": None if is_resumed else round(summary["train_runtime"])}


if __name__ == "__main__":
    main(*sys.argv[1:])

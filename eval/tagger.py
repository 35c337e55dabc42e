"""Run `ppcl train` with its defaults, and save its test scores and its cost to eval/results/tagger_NAME.json.

    python -m eval.tagger NAME DATA [--seeds 3]

Repeat the command to resume after an interruption.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

from axolotl_ppcl.eval.keys import MODEL

from .record import save_result

OUTPUT_DIRECTORY = Path("outputs/tagger")


@click.command(help=__doc__)
@click.argument("name")
@click.argument("data")
@click.option("--seeds", "seed_count", default=1, show_default=True)
def main(name: str, data: str, seed_count: int) -> None:
    runs = []
    for seed in range(seed_count):
        directory = OUTPUT_DIRECTORY / f"{name}-{seed}"
        cost = measure_training(directory, data, "--seed", str(seed))
        report = json.loads((directory / "report/report.json").read_text())
        out_of_scope = (report.get("out_of_scope") or {}).get(MODEL)
        runs.append({"seed": seed, **cost, "clean": report["clean"][MODEL], "out_of_scope": out_of_scope})
        save_result(f"tagger_{name}", {"runs": runs}, f"python -m eval.tagger {name} DATA --seeds {seed + 1}")


def measure_training(directory: Path, *arguments: str) -> dict[str, Any]:
    """Run `ppcl train` into `directory`, unless that was measured before. Return its CPU time and peak memory."""
    cost_path = directory.with_name(f"{directory.name}.cost.json")
    if not cost_path.exists():
        process = subprocess.Popen([sys.executable, "-m", "axolotl_ppcl", "train", *arguments, "--out", directory])
        _, wait_status, usage = os.wait4(process.pid, 0)
        if exit_status := os.waitstatus_to_exitcode(wait_status):
            raise SystemExit(exit_status)
        cost = {"cpu_seconds": round(usage.ru_utime + usage.ru_stime), "peak_mib": usage.ru_maxrss // 1024}
        cost_path.write_text(json.dumps(cost))
    return json.loads(cost_path.read_text())


if __name__ == "__main__":
    main()

"""Score each trial of eval/studies/groups.yml on the dev and test rows: macro and worst-group intent accuracy.

python -m eval.worst_group [--data PATH]
"""

from dataclasses import asdict
from pathlib import Path
from statistics import mean
from typing import Any

import click

from axolotl_ppcl.auditing.groups import score_groups
from axolotl_ppcl.eval.keys import MODEL
from axolotl_ppcl.eval.report import Report
from axolotl_ppcl.workflows.study import Study
from axolotl_ppcl.workflows.sweep import Sweep

from .record import save_result

# Among smaller intents, one or two errors would determine the worst group.
MIN_ROW_COUNT = 20


def score_intents(report: Report) -> dict[str, Any]:
    groups = [group for group in score_groups(report, (), ()) if group.grouping == "intent"]
    large_groups = [group for group in groups if group.row_count >= MIN_ROW_COUNT]
    worst = min(large_groups, key=lambda group: group.intent_accuracy.value)
    return {
        "clean": report.clean[MODEL],
        "mean_of_intents": mean(group.intent_accuracy.value for group in groups),
        "worst": {"name": worst.name, "rows": worst.row_count, **asdict(worst.intent_accuracy)},
    }


@click.command(help=__doc__)
@click.option("--data")
def main(data: str | None) -> None:
    sweep = Sweep(study := Study(Path("eval/studies/groups.yml"), data))
    sweep.run()
    trials = {
        name: {
            "dev": score_intents(study.evaluate(stage, sweep.dev_examples)),
            "test": score_intents(study.evaluate(stage, study.test)),
        }
        for name, stage in sweep.stages.items()
    }
    save_result("worst_group", {"fewest_rows": MIN_ROW_COUNT, "trials": trials}, "python -m eval.worst_group")


if __name__ == "__main__":
    main()

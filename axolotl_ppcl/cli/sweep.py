"""`ppcl sweep`."""

from pathlib import Path

import click

from .base import PPCLCommand
from .console import print_message, print_result
from .option_groups import add_study_options
from .run import prepare_study


@click.command("sweep", cls=PPCLCommand, context_settings={"ignore_unknown_options": True})
@add_study_options
def command(
    recipe_path: Path, launcher_options: tuple[str, ...], data: str | None, output_directory: Path | None
) -> None:
    """Run a hyperparameter sweep of CONFIG, and rank the trials on dev data.

    The recipe's ppcl_run block defines the trials; by default, lambda_js is 0, 1, 3 and 6. Run it again to resume
    after an interruption. Other options are passed to `accelerate launch`.
    """
    from axolotl_ppcl.workflows.sweep import Sweep

    sweep = Sweep(prepare_study(recipe_path, data, output_directory))
    print_result(sweep.run(launcher_options).format_table())
    print_message(f"Scores: {sweep.results_path}")

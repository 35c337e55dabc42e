"""`ppcl run`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .base import PPCLCommand
from .option_groups import add_study_options
from .reporting import print_report

if TYPE_CHECKING:
    from axolotl_ppcl.workflows.study import Study


@click.command("run", cls=PPCLCommand, context_settings={"ignore_unknown_options": True})
@add_study_options
def command(
    recipe_path: Path,
    launcher_options: tuple[str, ...] = (),
    data: str | None = None,
    output_directory: Path | None = None,
) -> None:
    """Train a PPCL model and a baseline from CONFIG, and compare them.

    Run it again to resume after an interruption. Other options, such as --num_processes 8,
    are passed to `accelerate launch`.
    """
    study = prepare_study(recipe_path, data, output_directory)
    print_report(study.run(launcher_options), study.report_directory)


def prepare_study(recipe_path: Path, data: str | None, output_directory: Path | None) -> "Study":
    """Create the study, and configure this process to run it."""
    from axolotl_ppcl.modeling.memory import configure_allocator
    from axolotl_ppcl.workflows.study import Study

    # SIGTERM then raises `KeyboardInterrupt`, on which `launch_training` terminates the training processes.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    study = Study(recipe_path, data, output_directory)
    configure_allocator()
    return study

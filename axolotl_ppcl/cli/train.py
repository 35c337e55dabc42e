"""`ppcl train`."""

import os
import signal
from typing import TYPE_CHECKING, Any

import click

from axolotl_ppcl.data.reader_options import ReaderOptions

from .base import PPCLCommand
from .console import print_message
from .option_groups import DIRECTORY_PATH, add_reader_options, add_seed_option
from .option_parsing import Options, parse_reader_arguments
from .reporting import print_report

if TYPE_CHECKING:
    from axolotl_ppcl.workflows.training.plan import TrainingPlan


def add_plan_options(function: Any) -> Any:
    """Add the options that `ppcl train` and `ppcl init` share."""
    decorators = (
        click.argument("data"),
        click.option("--base-model", metavar="MODEL", help="An encoder.  [default: a MiniLM for the data's language]"),
        click.option("--init-from", metavar="MODEL", help="Continue from this tagger. Its labels may differ."),
        click.option("--pairs", metavar="LOG", help="Learn the noise from this table of clean and text."),
        click.option("--out-of-scope", metavar="LABEL", help="The intent of rows that belong to no intent."),
        add_seed_option,
        add_reader_options,
    )
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


def create_plan(options: Options) -> "TrainingPlan":
    """Return the plan for `add_plan_options` and `output_directory`."""
    from axolotl_ppcl.workflows.training.plan import plan_training

    return plan_training(
        options["data"],
        options["output_directory"],
        ReaderOptions.parse_block(parse_reader_arguments(options)),
        base_model=options["base_model"],
        init_from=options["init_from"],
        pairs=options["pairs"],
        out_of_scope=options["out_of_scope"],
        seed=options["seed"],
    )


@click.command("train", cls=PPCLCommand)
@click.option(
    "--out",
    "output_directory",
    type=DIRECTORY_PATH,
    required=True,
    help="The directory for the model, its recipe and its report.",
)
@add_plan_options
def command(**options: Any) -> None:
    """Train a calibrated tagger on DATA, with settings chosen from the data.

    If DATA has a train split, only that is trained on. `ppcl init` prints the recipe.
    """
    from axolotl_ppcl.workflows.training.workflow import TrainingWorkflow

    workflow = TrainingWorkflow(create_plan(options))
    _configure_process()
    report, directory = workflow.run(), workflow.directory
    if report is None:
        print_message(f"{directory.root} is already finished.\nReport: {directory.report / 'report.html'}")
    else:
        print_report(report, directory.report)
    print_message(f"Model: {directory.model}")


def _configure_process() -> None:
    # SIGTERM then raises `KeyboardInterrupt`, on which the current fold's files are deleted.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Axolotl would split the model over all visible GPUs.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    # Axolotl's telemetry is on by default, and users of this command do not see its notice.
    os.environ.setdefault("AXOLOTL_DO_NOT_TRACK", "1")

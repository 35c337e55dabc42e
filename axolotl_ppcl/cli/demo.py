"""`ppcl demo`."""

from pathlib import Path

import click

from . import run
from .base import PPCLCommand
from .console import print_message
from .option_groups import DIRECTORY_PATH


@click.command("demo", cls=PPCLCommand)
@click.option(
    "--out",
    "output_directory",
    type=DIRECTORY_PATH,
    default="outputs/demo",
    show_default=True,
    help="The directory for the data, recipe, models and report.",
)
@click.pass_context
def command(ctx: click.Context, output_directory: Path) -> None:
    """Train and compare taggers with and without PPCL, on a small synthetic data set."""
    from axolotl_ppcl.workflows.demo import write_demo

    recipe_path = write_demo(output_directory)
    print_message(f"The demo's data is synthetic, generated from templates. Its recipe is {recipe_path}.")
    ctx.invoke(run.command, recipe_path=recipe_path)

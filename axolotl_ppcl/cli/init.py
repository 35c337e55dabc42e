"""`ppcl init`."""

from typing import Any

import click

from .base import PPCLCommand
from .console import print_result
from .option_groups import DIRECTORY_PATH
from .train import add_plan_options, create_plan


@click.command("init", cls=PPCLCommand)
@click.option(
    "--out",
    "output_directory",
    type=DIRECTORY_PATH,
    default="outputs",
    show_default=True,
    help="The recipe's output_dir is `model` in this directory.",
)
@add_plan_options
def command(**options: Any) -> None:
    """Print the Axolotl recipe that `ppcl train` would use for DATA."""
    from axolotl_ppcl.workflows.training.recipe import render_recipe

    print_result(render_recipe(create_plan(options).recipe).removesuffix("\n"))

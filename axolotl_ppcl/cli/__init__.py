"""The `ppcl` command. Subcommands import slow dependencies only when they run, to keep start-up fast."""

import click

from axolotl_ppcl.utils.version import __version__

from . import audit, check, convert, demo, evaluate, init, perturb, predict, run, score, suggest, sweep, train


@click.group(
    "ppcl",
    commands=[
        module.command
        for module in (train, init, check, convert, perturb, evaluate, audit, score, predict, suggest, run, sweep, demo)
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="ppcl")
def main() -> None:
    """Train and evaluate intent classification and slot filling models that are robust to perturbed input."""

"""Report output and the release gate, shared by `ppcl eval` and `ppcl audit`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from axolotl_ppcl.perturb.config import PerturbationConfig

from .console import print_message, print_result
from .option_parsing import Options

if TYPE_CHECKING:
    from axolotl_ppcl.eval.report import Report

# Invalid input exits with 1, and a usage error with 2.
GATE_FAILURE_EXIT_CODE = 3

add_out_of_scope_option = click.option(
    "--out-of-scope",
    metavar="LABEL",
    help="Score rows with this intent as out of scope, apart from the accuracies.  [default: the model's, if any]",
)


def check_report_directory(
    output_directory: Path,
    file_names: Iterable[str],
    data: str,
    perturbations: Sequence[PerturbationConfig],
    options: Options,
) -> None:
    """Validate `output_directory` before any model is loaded. `Report.save` repeats the check."""
    from axolotl_ppcl.eval.output_directory import check_output_directory, collect_input_paths

    pair_paths = [*options["pairs"], *(config.path for config in perturbations)]
    input_paths = collect_input_paths([data, options["train"], options.get("dev"), *pair_paths])
    check_output_directory(output_directory, file_names, input_paths)


def find_gate_violations(report: "Report", options: Options) -> list[str]:
    from axolotl_ppcl.eval.gate import find_violations

    return list(find_violations(report, options["max_pdr"], options["min_accuracy"], options.get("max_regression")))


def print_report(report: "Report", output_directory: Path, violations: Sequence[str] = ()) -> None:
    """Print the table, and exit with `GATE_FAILURE_EXIT_CODE` if there are `violations`.

    Save the report to `output_directory` first, since printing fails if standard output is a closed pipe.
    """
    print_result(report.format_table())
    print_message(f"Report: {output_directory / 'report.html'}")
    if violations:
        print_message("\n  ".join(["The model fails the release gate.", *violations]))
        raise click.exceptions.Exit(GATE_FAILURE_EXIT_CODE)

"""`ppcl audit`."""

from pathlib import Path
from typing import Any

import click

from .base import PPCLCommand
from .option_groups import (
    add_model_options,
    add_perturbation_options,
    add_reader_options,
    add_report_options,
    add_seed_option,
    add_test_data_options,
)
from .option_parsing import parse_fraction, parse_perturbations, parse_reader_arguments
from .reporting import add_out_of_scope_option, check_report_directory, find_gate_violations, print_report

# The options that `audit` takes under the same name.
_FORWARDED_OPTIONS = (
    *("split", "dev", "train", "pairs", "groups", "out_of_scope", "target_accuracy", "search_rows", "queries"),
    *("seed", "batch_size", "trust_remote_code"),
)


@click.command("audit", cls=PPCLCommand)
@click.argument("model")
@add_test_data_options
@click.option("--dev", metavar="DATA", help="Data for temperature scaling.  [default: --data's dev split]")
@click.option("--train", metavar="DATA", help="The model's training data.  [default: --data's train split]")
@click.option("--group", "groups", metavar="COLUMN", multiple=True, help="Also score by this column; repeatable.")
@click.option(
    "--target-accuracy",
    type=parse_fraction,
    metavar="FRACTION",
    help="The accuracy that the abstention threshold must reach.  [default: 0.95]",
)
@click.option("--search-rows", type=click.IntRange(min=0), help="Rows to attack per split.  [default: 500]")
@click.option("--queries", type=click.IntRange(min=2), help="The attack's query budget per row.  [default: 50]")
@click.option(
    "--save-calibration/--no-save-calibration",
    default=True,
    help="Write the calibration to MODEL's directory.  [default: save]",
)
@add_out_of_scope_option
@add_report_options
@add_seed_option
@add_reader_options
@add_model_options
@add_perturbation_options
def command(model: str, data: str, kinds: tuple[str, ...], output_directory: Path, **options: Any) -> None:
    """Audit MODEL: calibration, adversarial attacks, weak groups and backdoors.

    Without --perturb, the perturbation kinds are speech and typo.
    """
    from axolotl_ppcl.auditing.pipeline import DEFAULT_KINDS, audit
    from axolotl_ppcl.auditing.saving import save_report_and_calibration
    from axolotl_ppcl.eval.output_directory import REPORT_FILES, ROW_FILES
    from axolotl_ppcl.modeling.memory import configure_allocator

    configure_allocator()
    perturbations = parse_perturbations(kinds or DEFAULT_KINDS, options)
    check_report_directory(output_directory, [*REPORT_FILES, *ROW_FILES], data, perturbations, options)
    arguments = {name: options[name] for name in _FORWARDED_OPTIONS if options[name] is not None}
    # Without any perturbation option, `audit` selects the default kinds that suit the data's language.
    if kinds or perturbations[0].model_fields_set != {"kind"}:
        arguments["perturbations"] = perturbations
    report = audit(model, data, save_calibration=False, **arguments, **parse_reader_arguments(options))
    violations = find_gate_violations(report, options)
    if options["save_calibration"]:
        report = save_report_and_calibration(report, output_directory, passes_gate=not violations)
    else:
        report.save(output_directory)
    print_report(report, output_directory, violations)

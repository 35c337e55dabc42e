"""Decorators for the options that several commands share."""

from collections.abc import Callable
from itertools import starmap
from pathlib import Path
from typing import Any

import click
from pydantic.fields import FieldInfo

from axolotl_ppcl.perturb.config import KINDS

from .option_parsing import PERTURBATION_FIELDS, parse_fraction, parse_max_pdr
from .reporting import GATE_FAILURE_EXIT_CODE

type Decorator = Callable[[Any], Any]

KIND_HELP = f"One of {', '.join(KINDS)}; a chain such as filler+typo; a module:function; or a {{kind: ...}} mapping."
FILE_PATH = click.Path(dir_okay=False, path_type=Path)
DIRECTORY_PATH = click.Path(file_okay=False, path_type=Path)


def _combine_options(*decorators: Decorator) -> Decorator:
    def add_options(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return add_options


def _create_field_option(name: str, field: FieldInfo) -> Decorator:
    default = "" if field.default is None else f"  [default: {field.default}]"
    return click.option(f"--{name.replace('_', '-')}", metavar="VALUE", help=f"{field.description}{default}")


add_split_option = click.option("--split", help="Read only this split.")
add_seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed.")
add_output_file_option = click.option(
    "--out", "output_path", type=FILE_PATH, required=True, help="The JSONL file to write."
)
add_perturbation_options = _combine_options(*starmap(_create_field_option, PERTURBATION_FIELDS.items()))
add_reader_options = _combine_options(
    click.option("--encoding", help="The data's text encoding.  [default: utf-8]"),
    click.option(
        "--column",
        "columns",
        metavar="FIELD=NAME",
        multiple=True,
        help="Read FIELD from column NAME, such as text=msg; repeatable.",
    ),
    click.option("--name", help="The configuration of a Hugging Face data set."),
    click.option("--revision", help="The revision of a Hugging Face data set."),
)
add_model_options = _combine_options(
    click.option(
        "--batch-size", type=click.IntRange(min=1), help="Maximum rows per batch.  [default: as memory allows]"
    ),
    click.option("--trust-remote-code", is_flag=True, help="Allow custom code from the model's repository to run."),
)
add_decoding_options = _combine_options(
    click.option("--free", is_flag=True, help="Decode without constraints. Unparsable output has no intent."),
    add_model_options,
)
add_test_data_options = _combine_options(
    click.option("--data", required=True, help="Labelled test data."),
    click.option("--split", help="The split to read.  [default: test, if there are several]"),
    click.option("--perturb", "kinds", metavar="KIND", multiple=True, help=f"Repeatable. {KIND_HELP}"),
    click.option(
        "--pairs", metavar="FILE", multiple=True, help="Twins, or a table of text with id or clean; repeatable."
    ),
)
add_report_options = _combine_options(
    click.option(
        "--out",
        "output_directory",
        type=DIRECTORY_PATH,
        required=True,
        help="The directory for report.json and report.html.",
    ),
    click.option(
        "--max-pdr",
        type=parse_max_pdr,
        metavar="FRACTION",
        help=f"Exit with {GATE_FAILURE_EXIT_CODE} if an intent or slot performance drop rate (PDR) is higher.",
    ),
    click.option(
        "--min-accuracy",
        type=parse_fraction,
        metavar="FRACTION",
        help=f"Exit with {GATE_FAILURE_EXIT_CODE} if the clean intent accuracy is lower.",
    ),
)
# A command with these options needs `ignore_unknown_options`, to collect `launcher_options`.
add_study_options = _combine_options(
    click.argument("recipe_path", metavar="CONFIG", type=FILE_PATH),
    click.argument("launcher_options", nargs=-1, type=click.UNPROCESSED),
    click.option("--data", help="Override the path of the recipe's first data set."),
    click.option("--out", "output_directory", type=DIRECTORY_PATH, help="Override the recipe's output_dir."),
)

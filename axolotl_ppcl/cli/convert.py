"""`ppcl convert`."""

from pathlib import Path
from typing import Any

import click

from axolotl_ppcl.data import Example, read_examples
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.sources import scan_examples
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.utils.errors import PPCLError

from .base import PPCLCommand
from .console import print_message
from .option_groups import add_output_file_option, add_reader_options, add_split_option
from .option_parsing import check_output_file, parse_reader_arguments


@click.command("convert", cls=PPCLCommand)
@click.argument("data")
@add_split_option
@add_output_file_option
@click.option("--skip-bad-rows", is_flag=True, help="List invalid rows and skip them, instead of failing.")
@add_reader_options
def command(data: str, split: str | None, output_path: Path, skip_bad_rows: bool, **options: Any) -> None:
    """Convert DATA, in any supported format, to PPCL's JSON lines."""
    check_output_file(output_path, [data])
    reader_arguments = parse_reader_arguments(options)
    if skip_bad_rows:
        examples = _read_valid_examples(data, split, ReaderOptions.parse_block(reader_arguments))
        if not examples:
            raise PPCLError(f"{data}: every row is invalid, so {output_path} was not written. Correct the rows above.")
    else:
        examples = read_examples(data, split, **reader_arguments)
    write_json_lines(output_path, (example.to_json() for example in examples))
    print_message(f"Wrote {len(examples):,} examples to {output_path}.")


def _read_valid_examples(data: str, split: str | None, reader_options: ReaderOptions) -> list[Example]:
    examples = []
    for result in scan_examples(data, split, None, reader_options):
        if isinstance(result, PPCLError):
            print_message(f"Skipped {result}")
        else:
            examples.append(result)
    return examples

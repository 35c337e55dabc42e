"""`ppcl suggest`."""

from pathlib import Path
from typing import Any

import click

from axolotl_ppcl.data.locations import resolve_source
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.readers import check_output_path
from axolotl_ppcl.data.unlabelled import read_utterance_log
from axolotl_ppcl.workflows.suggestion.sheet import check_sheet_path, write_sheet

from .base import PPCLCommand
from .console import print_message
from .option_groups import FILE_PATH, add_model_options, add_reader_options
from .option_parsing import parse_reader_arguments


@click.command("suggest", cls=PPCLCommand)
@click.argument("model")
@click.argument("log")
@click.option("--out", "output_path", type=FILE_PATH, required=True, help="The .csv, .tsv or .jsonl file to write.")
@click.option(
    "--count", type=click.IntRange(min=1), default=100, show_default=True, help="The number of utterances to select."
)
@add_model_options
@add_reader_options
def command(
    model: str, log: str, output_path: Path, count: int, batch_size: int | None, trust_remote_code: bool, **options: Any
) -> None:
    """Select the utterances of LOG that are most worth labelling.

    LOG has one utterance on each line, or is a table with a text column.
    """
    from axolotl_ppcl.modeling.memory import configure_allocator
    from axolotl_ppcl.workflows.suggestion.workflow import suggest_utterances

    check_output_path(output_path, [resolve_source(log).resolve()])
    check_sheet_path(output_path)
    utterances = read_utterance_log(log, ReaderOptions.parse_block(parse_reader_arguments(options)))
    configure_allocator()
    rows = suggest_utterances(model, utterances, count, batch_size=batch_size, trust_remote_code=trust_remote_code)
    write_sheet(output_path, rows)
    print_message(
        f"Wrote {len(rows):,} of {len(utterances):,} distinct utterances to {output_path}. "
        "Fill in `intent`, and add the rows to the training data."
    )

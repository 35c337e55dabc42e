"""`ppcl check`."""

from typing import Any

import click

from axolotl_ppcl.data.reader_options import ReaderOptions

from .base import PPCLCommand
from .console import print_result
from .option_groups import add_reader_options
from .option_parsing import parse_reader_arguments


@click.command("check", cls=PPCLCommand)
@click.argument("data", nargs=-1, required=True)
@add_reader_options
def command(data: tuple[str, ...], **options: Any) -> None:
    """Validate DATA: counts, suspicious labels, overlaps, slot value lists and all invalid rows.

    Pass several files to compare them as splits. For a log of corrections, with the columns clean and text, it gives
    the word error rate and the commonest confusions. The exit status is 1 if any row or list entry is invalid.
    """
    from axolotl_ppcl.data.check import DataCheck
    from axolotl_ppcl.perturb.correction_check import CorrectionCheck
    from axolotl_ppcl.perturb.pair_table import is_correction_table

    reader_options = ReaderOptions.parse_block(parse_reader_arguments(options))
    logs = [source for source in data if is_correction_table(source, reader_options)]
    sources = [source for source in data if source not in logs]
    data_checks = [DataCheck.from_sources(sources, reader_options)] if sources else []
    checks: list[DataCheck | CorrectionCheck] = [
        *data_checks,
        *(CorrectionCheck.from_path(log, reader_options) for log in logs),
    ]
    print_result("\n\n".join(map(str, checks)))
    if any(check.row_errors for check in checks) or any(check.bad_lexicon_entries for check in data_checks):
        raise click.exceptions.Exit(1)

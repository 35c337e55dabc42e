"""`ppcl perturb`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from axolotl_ppcl.data import read_examples
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.slot_lexicon import read_slot_lexicon
from axolotl_ppcl.data.splits import is_same_split
from axolotl_ppcl.perturb import TwinGenerator
from axolotl_ppcl.perturb.config import needs_path
from axolotl_ppcl.perturb.join import join_pairs
from axolotl_ppcl.perturb.pair_table import is_correction_table
from axolotl_ppcl.utils.atomic import write_json_lines
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.terminal import escape_control_characters

from .base import PPCLCommand
from .console import print_message
from .option_groups import (
    KIND_HELP,
    add_output_file_option,
    add_perturbation_options,
    add_reader_options,
    add_seed_option,
    add_split_option,
)
from .option_parsing import check_output_file, parse_perturbations, parse_reader_arguments


@click.command("perturb", cls=PPCLCommand)
@click.argument("data")
@add_split_option
@click.option("--kind", "kinds", multiple=True, required=True, help=f"Repeat it to mix kinds. {KIND_HELP}")
@click.option("--pairs", metavar="FILE", help="The table for the kind noisy_channel or pairs.")
@click.option(
    "--twins-per-row", type=click.IntRange(min=1), default=1, show_default=True, help="Maximum twins per row."
)
@add_seed_option
@add_output_file_option
@add_reader_options
@add_perturbation_options
def command(data: str, split: str | None, kinds: tuple[str, ...], output_path: Path, **options: Any) -> None:
    """Write twins (perturbed copies) of the rows of DATA."""
    if options["pairs"] is None and (kind := next(filter(needs_path, kinds), None)):
        raise click.UsageError(escape_control_characters(f"--kind {kind} needs a table. Add --pairs FILE."))
    perturbations = parse_perturbations(kinds, options, options["pairs"])
    if options["pairs"] and options["pairs"] not in (config.path for config in perturbations):
        raise click.UsageError("No kind reads --pairs. Add --kind noisy_channel or --kind pairs.")
    check_output_file(output_path, [data, *(config.path for config in perturbations if config.path)])
    reader_arguments = parse_reader_arguments(options)
    examples = read_examples(data, split, **reader_arguments)
    for config in perturbations:
        if config.steps[0].kind == "pairs" and is_correction_table(path := str(config.path), config.reader_options):
            # Rows of the other splits are not new, and must get no twins.
            data_examples = examples if split is None else read_examples(data, **reader_arguments)
            joined = join_pairs(path, data_examples, config.reader_options, extra_id_prefix=Path(path).stem)
            examples += [source for source in joined.extra_sources if is_same_split(source.split, split)]
    slot_lexicon = read_slot_lexicon(data, ReaderOptions.parse_block(reader_arguments))
    generator = TwinGenerator(examples, perturbations, slot_lexicon=slot_lexicon)
    twin_counts = []

    def format_stats() -> str:
        return "\n".join(map(str, generator.stats))

    def generate_rows() -> Iterator[dict[str, Any]]:
        for twins in generator.generate_twins(examples, options["seed"], options["twins_per_row"]):
            twin_counts.append(len(twins))
            yield from (twin.example.to_json() for twin in twins)
        # Raising inside the generator aborts the atomic write.
        if not any(twin_counts) and output_path.is_file() and output_path.stat().st_size:
            raise PPCLError(
                f"{data}: no row got a twin, so {output_path} was not replaced. Try another --kind.\n{format_stats()}"
            )

    write_json_lines(output_path, generate_rows())
    print_message(format_stats())
    print_message(
        f"Wrote {sum(twin_counts):,} twins to {output_path}; "
        f"{twin_counts.count(0):,} of {len(twin_counts):,} rows have no twin."
    )

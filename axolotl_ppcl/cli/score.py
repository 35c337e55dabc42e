"""`ppcl score`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import click

from axolotl_ppcl.data import Example, Prediction, read_examples
from axolotl_ppcl.data.fields import get_optional_string
from axolotl_ppcl.data.predictions import PredictionRecord, read_predictions
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.perturb import check_pair_sources
from axolotl_ppcl.perturb.join import join_pairs, warn_of_omissions
from axolotl_ppcl.perturb.pair_table import is_pair_table, read_noisy_words
from axolotl_ppcl.utils.errors import PPCLError

from .base import PPCLCommand
from .console import print_result
from .option_groups import FILE_PATH, add_reader_options, add_seed_option
from .option_parsing import parse_reader_arguments


@click.command("score", cls=PPCLCommand)
@click.option("--gold", required=True, help="Labelled utterances.")
@click.option("--split", help="The split of --gold to read.  [default: test, if there are several]")
@click.option("--pred", "predictions_path", type=FILE_PATH, required=True, help="Predictions for --gold, as JSON.")
@click.option("--perturbed-gold", help="Twins of the rows of --gold, or a table of pairs.")
@click.option("--perturbed-pred", "twin_predictions_path", type=FILE_PATH, help="Predictions for --perturbed-gold.")
@click.option("--out-of-scope", metavar="LABEL", help="Score rows with this intent as out of scope.")
@add_seed_option
@add_reader_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object of fractions instead of a table.")
def command(
    gold: str,
    split: str | None,
    predictions_path: Path,
    perturbed_gold: str | None,
    twin_predictions_path: Path | None,
    out_of_scope: str | None,
    seed: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Score any system's predictions."""
    from axolotl_ppcl.eval.out_of_scope import score_records, split_by_scope
    from axolotl_ppcl.eval.scoring import score
    from axolotl_ppcl.eval.table import (
        build_out_of_scope_notes,
        build_table_notes,
        build_table_rows,
        format_terminal_table,
    )

    if (perturbed_gold is None) != (twin_predictions_path is None):
        raise click.UsageError("--perturbed-gold and --perturbed-pred must be passed together.")
    examples = read_examples(gold, split, default_split="test", **parse_reader_arguments(options))
    in_scope_examples, _ = split_by_scope(examples, out_of_scope)
    twins, twin_predictions = None, []
    if perturbed_gold and twin_predictions_path:
        twins, twin_records = _read_twins(perturbed_gold, twin_predictions_path, examples)
        twin_predictions = _select_in_scope(twins, twin_records, out_of_scope)
        twins = [twin for twin in twins if twin.intent != out_of_scope]
    records = read_predictions(predictions_path, examples)
    predictions = _select_in_scope(examples, records, out_of_scope)
    scores = score(in_scope_examples, predictions, twins, twin_predictions, seed=seed)
    detection_scores = {}
    if out_of_scope is not None:
        scores["out_of_scope"] = score_records(examples, records, out_of_scope, seed)
        detection_scores[predictions_path.stem] = scores["out_of_scope"]
    if as_json:
        print_result(json.dumps(scores))
        return
    clean_scores = {predictions_path.stem: scores}
    perturbed_scores = {"twins": clean_scores} if twins else {}
    notes = build_table_notes(clean_scores, perturbed_scores, {}) + build_out_of_scope_notes(detection_scores)
    print_result(format_terminal_table(build_table_rows(clean_scores, perturbed_scores), notes, detection_scores))


def _read_twins(
    source: str, predictions_path: Path, examples: Sequence[Example]
) -> tuple[list[Example], list[PredictionRecord]]:
    """Return the twins of `examples` in `source`, with their predictions."""
    if not is_pair_table(source, reader_options := ReaderOptions(encoding=None)):
        twins = read_examples(source, default_split=examples[0].split)
        check_pair_sources(examples, twins)
        return twins, read_predictions(predictions_path, twins)
    joined = join_pairs(source, examples, reader_options)
    if not joined.twins:
        raise PPCLError(f"{source}: no row has the id or the clean text of a gold row. Use pairs of the same data.")
    warn_of_omissions(source, joined)
    # The predictions cover every hypothesis, including those that are left out.
    inputs = [
        replace(
            twin.example if twin else Example("", read_noisy_words(row.fields), (), "", origin=row.origin),
            id=get_optional_string(row.fields, "id") or row.fields["position"],
        )
        for row, twin in joined.hypotheses
    ]
    records = compress(read_predictions(predictions_path, inputs), (twin for _, twin in joined.hypotheses))
    return [twin.example for twin in joined.twins], list(records)


def _select_in_scope(
    gold: Sequence[Example], records: Sequence[PredictionRecord], out_of_scope: str | None
) -> list[Prediction]:
    return [record.prediction for example, record in zip(gold, records, strict=True) if example.intent != out_of_scope]

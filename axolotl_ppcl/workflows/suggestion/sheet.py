"""The labelling sheet: a table that is valid training data once its `intent` column is filled in."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from axolotl_ppcl.data import Labels
from axolotl_ppcl.data.readers import check_json_lines_path
from axolotl_ppcl.data.unlabelled import LoggedUtterance
from axolotl_ppcl.utils.atomic import open_atomic, write_json_lines
from axolotl_ppcl.utils.errors import PPCLError

_DELIMITERS_BY_SUFFIX = {".csv": ",", ".tsv": "\t"}
_FORMULA_PREFIXES = tuple("=+-@")


def build_sheet_row(utterance: LoggedUtterance, record: dict[str, Any], labels: Labels) -> dict[str, Any]:
    """`record` is from `Predictor.predict`. The intent is left empty, so that no unreviewed row can be trained on."""
    predicted_intent, second_intent, *_ = [entry["name"] for entry in record["intent_ranking"]] + [None, None]
    return {
        "id": utterance.id,
        "text": utterance.text,
        "intent": None,
        **({"domain": record["domain"]} if labels.domains else {}),
        **({"annotated": _annotate_slots(record)} if labels.slots else {}),
        "predicted_intent": predicted_intent,
        "second_intent": second_intent,
        **{key: record[key] and round(record[key], 4) for key in ("confidence", "in_scope_score")},
        "count": utterance.occurrence_count,
    }


def check_sheet_path(path: Path) -> None:
    if path.suffix.lower() not in _DELIMITERS_BY_SUFFIX:
        try:
            check_json_lines_path(path)
        except PPCLError:
            raise PPCLError(f"{path}: the output is a table. End its name with .csv, .tsv or .jsonl.") from None


def write_sheet(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Write `rows` in the format that the suffix of `path` names, by default JSON lines."""
    if (delimiter := _DELIMITERS_BY_SUFFIX.get(path.suffix.lower())) is None:
        write_json_lines(path, rows)
        return
    # Without a byte order mark, Excel reads the file in a legacy encoding.
    with open_atomic(path) as file:
        file.write("\ufeff")
        writer = csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_STRINGS)
        writer.writerow(rows[0])
        writer.writerows(map(_escape_formula, row.values()) for row in rows)


def _annotate_slots(record: dict[str, Any]) -> str:
    text = record["text"]
    for slot in reversed(record["slots"]):
        text = f"{text[: slot['start']]}[{slot['value']}]({slot['label']}){text[slot['end'] :]}"
    return text


def _escape_formula(value: object) -> object:
    """A spreadsheet would evaluate a logged message such as `=1+1`. Readers strip the leading space."""
    return f" {value}" if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES) else value

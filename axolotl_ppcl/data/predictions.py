"""Reading any system's predictions and matching them to the gold examples."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from axolotl_ppcl.utils.errors import PPCLError, add_error_location
from axolotl_ppcl.utils.text_files import read_text

from .example import Example, Prediction, parse_tagged_words
from .example_builder import ExampleBuilder
from .fields import Fields, Row, get_optional_string, get_string_list
from .intents import read_intent
from .labels import Labels
from .offsets import read_structured_slots
from .rasa_output import convert_rasa_output
from .reader_options import ReaderOptions
from .readers.json_files import read_json, read_json_lines
from .spans import Span
from .tags import TagConverter
from .words import expand_spans


class PredictionRecord(NamedTuple):
    prediction: Prediction
    # None if the system does not report abstentions.
    abstain: bool | None


def read_predictions(path: Path, gold: Sequence[Example]) -> list[PredictionRecord]:
    """Return one record for each gold example, from JSON lines or a JSON array.

    Rows are matched by id if the ids are the gold ids, else by text if the texts are the gold texts, else by order.
    """
    read_rows = read_json if read_text(path, None).lstrip().startswith("[") else read_json_lines
    rows = list(read_rows(path, ReaderOptions(encoding=None)))
    if invalid_row := next((row for row in rows if row.error), None):
        raise PPCLError(f"{invalid_row.origin}: {invalid_row.error}")
    rows_by_id = {str(row.fields["id"]): row for row in rows if row.fields.get("id") is not None}
    if len(rows) != len(gold):
        missing_example = next((example for example in gold if rows_by_id and example.id not in rows_by_id), None)
        missing_note = f", and none for {missing_example.location}" if missing_example else ""
        split_note = f" of the {gold[0].split} split" if gold[0].split else ""
        raise PPCLError(
            f"{path}: {len(rows)} predictions for {len(gold)} rows{split_note}{missing_note}. Provide one per row."
        )
    if len(rows_by_id) == len(gold) and rows_by_id.keys() == {example.id for example in gold}:
        matched_rows = [rows_by_id[example.id] for example in gold]
        # `ppcl predict` numbers its lines, and the gold ids may be those numbers in another order.
        if _has_matching_words(matched_rows, gold) or not _has_matching_words(rows, gold):
            rows = matched_rows
    elif not rows_by_id:
        rows = _match_by_text(rows, gold) or rows

    records, convert_to_bio, labels = [], ExampleBuilder(rows).convert_to_bio, Labels.from_examples(gold)
    for example, (origin, fields, _) in zip(gold, rows, strict=True):
        with add_error_location(origin):
            # Without `words`, only the id can reveal a wrong order.
            if "words" not in fields and get_optional_string(fields, "id") not in (None, example.id):
                raise PPCLError(f"the id {fields['id']!r} is repeated or not in the gold file. Use the gold ids.")
            records.append(_parse_record(convert_rasa_output(fields, labels), example, convert_to_bio))
    return records


def _match_by_text(rows: Sequence[Row], gold: Sequence[Example]) -> list[Row] | None:
    """Return `rows` in the order of `gold`, or None if a text is missing. Rows with equal texts keep their order."""
    rows_by_text = defaultdict[str, deque[Row]](deque)
    for row in rows:
        rows_by_text["".join(str(row.fields.get("text", "")).split())].append(row)
    try:
        return [rows_by_text["".join(example.words)].popleft() for example in gold]
    except IndexError:
        return None


def _has_matching_words(rows: Sequence[Row], gold: Sequence[Example]) -> bool:
    return all(_is_same_utterance(row.fields.get("words"), example) for row, example in zip(rows, gold, strict=True))


def _is_same_utterance(words: object, example: Example) -> bool:
    """Compare without white space, since another system may tokenize the text differently."""
    return isinstance(words, list | tuple) and "".join("".join(map(str, words)).split()) == "".join(example.words)


def _parse_record(fields: Fields, example: Example, convert_to_bio: TagConverter) -> PredictionRecord:
    # Rasa's parse output has `entities` with offsets into `text`.
    text, entities = fields.get("text"), fields.get("entities")
    has_entities = "tags" not in fields and isinstance(entities, list) and isinstance(text, str)
    default_words = () if "words" in fields else example.words
    words = [str(text)] if has_entities else get_string_list(fields, "words") or default_words
    # The results of `rasa test` have only `text` to identify a row.
    if not _is_same_utterance([text] if "intent_prediction" in fields else words, example):
        raise PPCLError(f"these are not the words of {example.location}. Match the gold file's ids or its order.")
    if "intent" not in fields:
        raise PPCLError('"intent" is missing. Fill it in, or write null for output that did not parse.')
    intent, domain = read_intent(fields), get_optional_string(fields, "domain")
    parts: Sequence[str] = ()
    spans: Sequence[Span] = ()
    if has_entities:
        parts, spans = read_structured_slots(str(text), entities)
    elif tags := get_string_list(fields, "tags"):
        parts, spans = parse_tagged_words(words, convert_to_bio(list(map(str.strip, tags))))
    # An intent classifier writes no tags at all, which is valid only for gold rows without slots.
    elif intent is not None and example.spans:
        raise PPCLError('"tags" is missing, but the gold row has slots. Provide one tag per word.')
    prediction = Prediction(
        example.words,
        expand_spans(example.words, parts, spans),
        intent,
        domain,
        confidence=_get_finite_number(fields, "confidence"),
        in_scope_score=_get_finite_number(fields, "in_scope_score"),
    )
    abstain = fields.get("abstain")
    return PredictionRecord(prediction, abstain if isinstance(abstain, bool) else None)


def _get_finite_number(fields: Fields, key: str) -> float | None:
    value = fields.get(key)
    return value if isinstance(value, int | float) and -math.inf < value < math.inf else None

"""JSON lines, and whole JSON documents: lists of rows, and Snips' and Rasa's layouts."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from axolotl_ppcl.data.annotation import AnnotatedText
from axolotl_ppcl.data.columns import UTTERANCE_FIELDS, find_candidate_headers
from axolotl_ppcl.data.fields import Row
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.splits import find_split_in_path, is_split_name
from axolotl_ppcl.data.unsupported import check_supported_document
from axolotl_ppcl.utils.errors import PPCLError, add_error_location
from axolotl_ppcl.utils.parsing import load_json, load_json_prefix
from axolotl_ppcl.utils.text_files import read_text

_STRING_OR_DELIMITER = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\n]')
# The keys that other tools use for the slot name of a text chunk.
_OTHER_SLOT_KEYS = ("alias", "meta", "label", "slot", "tag", "entityType")


class _JSONObject(dict[str, Any]):
    line_number: int


def read_json_lines(path: Path, reader_options: ReaderOptions) -> Iterator[Row]:
    return _parse_json_lines(path, read_text(path, reader_options.encoding))


def _parse_json_lines(path: Path, text: str) -> Iterator[Row]:
    for line_number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = load_json(line)
            cause = None if isinstance(fields, dict) else f"expected an object, got {type(fields).__name__}"
        except json.JSONDecodeError as error:
            cause = f"this is not JSON ({error.msg}, column {error.colno})"
        yield Row(f"{path}:{line_number}", {} if cause else fields, cause and f"{cause}. Write one object per line.")


def parse_json_document(path: Path, text: str) -> tuple[Any, str]:
    """Return the first JSON value in `text`, whose objects have a `line_number`, and the text that follows it."""
    object_lines = _iterate_object_lines(text)

    def build_object(pairs: list[tuple[str, Any]]) -> _JSONObject:
        json_object = _JSONObject(pairs)
        json_object.line_number = line_number = next(object_lines)
        for key, value in pairs if len(json_object) < len(pairs) else ():
            if json_object[key] is not value and json_object[key] != value:
                raise PPCLError(f"{path}:{line_number}: this object has the key {key!r:.80} twice. Merge the values.")
        return json_object

    try:
        document, end_offset = load_json_prefix(text, build_object)
        remainder = text[end_offset:].lstrip()
        if remainder and isinstance(document, list):
            raise json.JSONDecodeError("text follows the end of the list", text, len(text) - len(remainder))
    except json.JSONDecodeError as error:
        raise PPCLError(f"{path}:{error.lineno}: this is not JSON ({error.msg}). Correct it.") from None
    return document, remainder


def read_json(path: Path, reader_options: ReaderOptions) -> Iterator[Row]:
    text = read_text(path, reader_options.encoding)
    document, remainder = parse_json_document(path, text)
    # JSON lines are often saved with the suffix .json.
    if remainder:
        yield from _parse_json_lines(path, text)
        return
    with add_error_location(f"{path}:1"):
        check_supported_document(document)
    # If the document is a single example, its lists are slots or messages, not more examples.
    items: Iterable[tuple[Any, dict[str, Any]]] = (
        [(document, {})] if _is_example(document, reader_options) else _iterate_examples(document)
    )
    for example_number, (item, context) in enumerate(items, 1):
        origin = f"{path}:{getattr(item, 'line_number', 1)} (example {example_number})"
        try:
            if not isinstance(item, dict):
                raise PPCLError(f"expected an object, got {item!r:.80}. Write each example as one.")
            yield Row(origin, context | ({"text": _parse_snips_utterance(item)} if "intent" in context else item))
        except PPCLError as error:
            yield Row(origin, {}, str(error))


def _iterate_examples(document: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield each example with the fields that its parent nodes imply, such as its intent or split."""
    match document:
        case [*rows] | {"rasa_nlu_data": {"common_examples": [*rows]}}:
            yield from ((row, {}) for row in rows)
        case {"intents": dict(intents)}:
            for intent, body in intents.items():
                utterances = body.get("utterances") if isinstance(body, dict) else None
                for utterance in utterances if isinstance(utterances, list) else [body]:
                    yield utterance, {"intent": intent, "locale": document.get("language")}
        case dict() if tables := {key: rows for key, rows in document.items() if _is_table(key, rows)}:
            for key, rows in tables.items():
                if not isinstance(rows[0], dict):
                    yield from ((_convert_pair(row), {"split": find_split_in_path(Path(key))}) for row in rows)
                elif "data" in rows[0]:
                    yield from ((row, {"intent": key}) for row in rows)
                else:
                    yield from ((row, {"split": key} if is_split_name(key) or len(tables) > 1 else {}) for row in rows)
        case _:
            yield document, {}


def _is_example(document: Any, reader_options: ReaderOptions) -> bool:
    if not isinstance(document, dict):
        return False
    keys = [
        key for field in UTTERANCE_FIELDS for key in find_candidate_headers(field, document, reader_options.columns)
    ]
    has_text = any(isinstance(document[key], str) for key in keys)
    return has_text and bool(find_candidate_headers("intent", document, reader_options.columns))


def _is_table(key: str, value: Any) -> bool:
    """Return whether `value` is a list of examples, as opposed to one example's list of slots."""
    if not isinstance(value, list) or not value:
        return False
    if isinstance(value[0], dict):
        return is_split_name(key) or "start" not in value[0]
    return is_split_name(key) or (isinstance(value[0], list) and find_split_in_path(Path(key)) is not None)


def _convert_pair(row: Any) -> Any:
    """CLINC150 writes a row as `[text, intent]`."""
    match row:
        case [str(text), str(intent)]:
            return {"text": text, "intent": intent}
    return row


def _parse_snips_utterance(utterance: dict[str, Any]) -> AnnotatedText:
    chunks = utterance.get("data")
    if not isinstance(chunks, list) or not all(
        isinstance(chunk, dict) and isinstance(chunk.get("text"), str) for chunk in chunks
    ):
        raise PPCLError('this is not a Snips utterance. Add "data": a list of objects that each have "text".')
    parts: list[tuple[str, str | None]] = []
    for chunk in chunks:
        label = chunk.get("slot_name") or chunk.get("entity")
        if not label and (key := next(filter(chunk.get, _OTHER_SLOT_KEYS), None)):
            raise PPCLError(f'the chunk {chunk["text"]!r:.80} has {key!r} but no "slot_name". Name its slot.')
        # The Snips benchmark has adjacent slots with no chunk for the space between.
        if label and parts and parts[-1][1]:
            parts.append((" ", None))
        parts.append((chunk["text"], str(label) if label else None))
    return AnnotatedText.from_parts(parts)


def _iterate_object_lines(text: str) -> Iterator[int]:
    """Yield the line number on which each object opens, in closing order, which is the order of `object_pairs_hook`."""
    line_number, stack = 1, []
    for token in _STRING_OR_DELIMITER.finditer(text):
        match token[0]:
            case "\n":
                line_number += 1
            case "{":
                stack.append(line_number)
            case "}":
                yield stack.pop()

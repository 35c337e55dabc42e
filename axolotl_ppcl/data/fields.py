"""The raw row that readers yield, and typed accessors for its fields."""

import ast
import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.parsing import load_json

from .words import MAX_CHARACTERS

type Fields = dict[str, Any]

MAX_NAME_LENGTH = 1000

_QUOTED_PATTERN = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
# A list of strings in one cell, as pandas, NumPy and JSON serialize it.
_SERIALIZED_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED_PATTERN})[\s,]*)*\]")


class Row(NamedTuple):
    """A raw record of a data source."""

    # The file and line.
    origin: str
    fields: Fields
    # The reason that the row is invalid. Readers continue after it, so that all invalid rows can be reported at once.
    error: str | None = None


def get_optional_string(fields: Fields, key: str) -> str | None:
    """Return `fields[key]` as a stripped string, or None if it is missing or empty. Integers are converted."""
    value = fields.get(key)
    if value is None:
        return None
    if type(value) not in (str, int) and not (type(value) is float and value.is_integer()):
        raise PPCLError(f'"{key}" is {value!r:.80}. Write it as a string.')
    text = check_unicode(key, str(value)).strip()
    # One blank cell makes pandas write a whole column of ids or class indices as 12.0.
    if text.endswith(".0") and text[:-2].isdecimal() and key in ("id", "source_id", "intent", "domain"):
        return text[:-2]
    return text or None


def get_string_list(fields: Fields, key: str) -> list[str] | None:
    """Return `fields[key]`, which may be a list, a serialized list or space-separated items, or None if missing."""
    value = fields.get(key)
    if isinstance(value, str):
        value = _split_cell(value.strip(), key) or None
    if value is None:
        return None
    try:
        check_unicode(key, "".join(value if isinstance(value, list) else [value]))
    except TypeError:
        raise PPCLError(f'"{key}" is {value!r:.80}. Write it as a list of strings, one for each word.') from None
    return value


def check_unicode(key: str, text: str) -> str:
    """Return `text`, or raise `PPCLError` if it cannot be encoded as UTF-8."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise PPCLError(f'"{key}" contains an unpaired surrogate. Repair or remove that \\u escape.') from None
    return text


def check_name(key: str, name: str) -> None:
    if len(check_unicode(key, name)) > MAX_NAME_LENGTH:
        raise PPCLError(f"the {key} has {len(name):,} characters, and the limit is {MAX_NAME_LENGTH:,}. Shorten it.")


def parse_cell(cell: str, key: str) -> Any:
    """Parse a list or a mapping from JSON, or from the Python literal that pandas writes."""
    try:
        return load_json(cell)
    except json.JSONDecodeError as error:
        cause = error.msg
    # The round trip applies JSON's types and limits to the literal.
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        if len(cell) <= 10 * MAX_CHARACTERS:
            value = load_json(json.dumps(ast.literal_eval(cell.strip())))
            if isinstance(value, list | dict):
                return value
    raise PPCLError(f'"{key}" is {cell!r:.80}, which is not valid JSON ({cause}). Correct it.')


def _split_cell(cell: str, key: str) -> list[str]:
    if not _SERIALIZED_LIST.fullmatch(cell):
        return (cell.replace(",", " ") if key == "tags" else cell).split()
    try:
        return [ast.literal_eval(item) if "\\" in item else item[1:-1] for item in re.findall(_QUOTED_PATTERN, cell)]
    except (SyntaxError, ValueError):
        raise PPCLError(f'"{key}" is {cell!r:.80}, which has an invalid escape sequence. Correct it.') from None

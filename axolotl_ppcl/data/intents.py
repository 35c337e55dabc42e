"""Reading a row's intent, which tools write as a name, a list of one name, or an object with a name."""

import re
from functools import lru_cache

from axolotl_ppcl.utils.errors import PPCLError

from .columns import format_column_option
from .fields import Fields, get_optional_string, parse_cell
from .markup import TOP_PARSE
from .tags import is_tag_sequence

_STRUCTURED_CELL = re.compile(r"""\s*(?:\{\s*["'}]|\[\s*["'\[\](){])""")
_EMBEDDED_STRUCTURE = re.compile(r"""\{\s*["'][^"']*["']\s*:|\w\(\w+\s*=\s*["']""")
_ADVICE = f"Add a column of intent names, or select one with {format_column_option('intent')}."


def read_intent(fields: Fields) -> str | None:
    """Return the intent's name, or None if it is missing or empty."""
    value = fields.get("intent")
    if isinstance(value, str) and value.isidentifier():
        return value
    if isinstance(value, str) and _STRUCTURED_CELL.match(value):
        value = parse_cell(value, "intent")
    match value:
        case []:
            return None
        case [str() | int() as name]:
            value = name
        # Rasa's parse output. Any other key, such as a tool call's `arguments`, would be lost.
        case dict({"name": name}) if value.keys() <= {"name", "confidence", "id"}:
            value = name
        case [str(), *_] if not is_tag_sequence(str(value)):
            raise PPCLError(
                f"the intent is {value!r:.80}, and several intents on a row are not supported. "
                "Keep one, or join them into one name, such as a#b."
            )
    if isinstance(value, list | dict) or (isinstance(value, str) and _is_annotation(value)):
        raise PPCLError(f"there is no intent: {value!r:.80} is slots or JSON, and not a name. {_ADVICE}")
    return get_optional_string({"intent": value}, "intent")


@lru_cache(maxsize=4096)
def _is_annotation(text: str) -> bool:
    return bool(_EMBEDDED_STRUCTURE.search(text) or TOP_PARSE.search(text)) or (" " in text and is_tag_sequence(text))

"""Finding slots in a column that is not named as `tags`, so that no data is read as intent-only by accident."""

import re
from functools import lru_cache

from axolotl_ppcl.utils.errors import PPCLError

from .columns import IGNORE_SLOTS_ADVICE, format_column_option, normalize_header
from .fields import Fields
from .markup import TOP_PARSE, XML_SLOT
from .offsets import is_structured
from .tags import is_tag_sequence

# These headers are ambiguous, so they are read as `tags` only if their values are slots.
_TAG_HEADERS = {"bio", "iob", "bio_tags", "iob_tags", "label", "labels", "mentions", "annotations"}
_SLOT_LIST_HEADERS = {"spans", "arguments", "slot_values"}
_SLOT_WORD = re.compile(r"(?:^|_)(?:slots?|entit(?:y|ies)|ents|spans?|mentions|arg(?:ument)?s|parameters)(?:_|$)")

_BRACKETED_SLOT = re.compile(r"""\w\](?:\([\w-]+\)|\{["']entity)|\[\w+ : """)
_EMBEDDED_TAG = re.compile(r"(^|\bO['\"]?,? ['\"]?)B-[^\W\d]")
_OFFSET_KEY = re.compile(
    r"""["'](?:start|begin|location|offset)(?:_?(?:offset|pos|index|char))?["']\s*:[\s\[]*\d{1,4}\s*[,}\]]""", re.I
)
_LABEL_KEY = re.compile(r"""["'](?:entity|labels?|slot|tag|type|category)(?:_?(?:name|type))?["']\s*:""", re.I)
_OFFSET_TRIPLE = re.compile(r"""[\[(]\s*\d+,\s*\d+,\s*["']""")
# `city=Rome`, `city: Rome` or `7:11:city`, and not a time or a URL.
_NAMED_VALUE = re.compile(r"[^\W\d]\s*[:=](?!//)|\d:[^\W\d]")
_XML_TAG = re.compile("<[^<>]*>")


def find_slot_column(unmatched_cells: Fields, text: object) -> str | None:
    """Return the header to read as `tags`, if any. Raise `PPCLError` for slots under an unrecognised header."""
    headers = []
    for header, value in unmatched_cells.items():
        if not value or not isinstance(value, str | list | dict) or value in ("[]", "{}"):
            continue
        name, cell, is_slot_list = normalize_header(header), _format_cell(value), is_structured(value)
        has_offsets, has_tags = is_slot_list and _has_offsets(cell), is_tag_sequence(cell)
        if (name in _TAG_HEADERS and (has_offsets or has_tags)) or (name in _SLOT_LIST_HEADERS and is_slot_list):
            headers.append(header)
        elif TOP_PARSE.search(cell) or (XML_SLOT.search(cell) and _XML_TAG.sub("", cell).split() == str(text).split()):
            raise PPCLError(
                f"the column {header!r:.80} marks slots as a TOP parse or with XML tags, which is not supported. "
                f"Write them in the text as [words](slot). {IGNORE_SLOTS_ADVICE}"
            )
        elif _BRACKETED_SLOT.search(cell):
            raise _build_error(header, "annotated")
        elif (
            has_offsets
            or _EMBEDDED_TAG.search(cell)
            or (has_tags and " " in cell and cell.strip("Oo ,'\"[]"))
            or (_SLOT_WORD.search(name) and (is_slot_list or _NAMED_VALUE.search(cell)))
        ):
            raise _build_error(header, "tags")
    if len(headers) > 1:
        raise _build_error(headers[0], "tags")
    if not headers and (flat_header := _find_flat_slot_header(tuple(unmatched_cells))) and unmatched_cells[flat_header]:
        raise PPCLError(
            f"the column {flat_header!r} names a slot whose words are in other columns, which is not supported. "
            f"Write it in the text as [words](slot). {IGNORE_SLOTS_ADVICE}"
        )
    return headers[0] if headers else None


def _format_cell(value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(value)
    return str(value).strip()


def _has_offsets(cell: str) -> bool:
    return bool(_OFFSET_TRIPLE.search(cell) or ("[" in cell and _OFFSET_KEY.search(cell) and _LABEL_KEY.search(cell)))


@lru_cache(maxsize=1024)
def _find_flat_slot_header(headers: tuple[str, ...]) -> str | None:
    """Return the slot name's header in a layout such as `text,intent,entity,start,end` or `text,intent,slot,value`."""
    names = {normalize_header(header): header for header in headers}
    if names.keys().isdisjoint({"start", "value", "slot_value", "entity_value"}):
        return None
    return next((names[name] for name in names if re.fullmatch("(slot|entity)(_name|_type)?", name)), None)


def _build_error(header: str, field: str) -> PPCLError:
    advice = format_column_option(field)
    return PPCLError(
        f"the column {header!r:.80} seems to contain slots. Select it with {advice}. {IGNORE_SLOTS_ADVICE}"
    )

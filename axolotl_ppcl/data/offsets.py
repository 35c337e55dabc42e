"""Stand-off slot annotations: character offsets, or a mapping from slot names to values."""

import re
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any, NamedTuple

from axolotl_ppcl.utils.errors import PPCLError

from .annotation import AnnotatedText, get_entity_label
from .columns import IGNORE_SLOTS_ADVICE
from .fields import parse_cell
from .words import check_length, find_word_offsets, split_words

_STRUCTURED_CELL = re.compile(r"\s*(?:\{|\[\s*[\[{(])")
_OFFSET_KEYS = (("start", "end"), ("start_offset", "end_offset"))


class _Slot(NamedTuple):
    start: int
    end: int
    label: str
    # The expected value of `text[start:end]`.
    text: object = None
    # Usually `text[start:end]` too, but it may be a synonym.
    value: object = None


def is_structured(tags: object) -> bool:
    """Return whether a `tags` value has one item per slot, as opposed to one per word."""
    if isinstance(tags, str):
        return bool(_STRUCTURED_CELL.match(tags))
    if isinstance(tags, list):
        return bool(tags) and all(isinstance(tag, dict | list) for tag in tags)
    return isinstance(tags, dict)


def read_structured_slots(text: str, tags: Any) -> AnnotatedText:
    """Apply `tags`, for which `is_structured` is true, to `text`."""
    check_length(text)
    if isinstance(tags, str):
        tags = parse_cell(tags, "tags")
    # Hugging Face data sets store a list of objects as an object of lists.
    if isinstance(tags, dict) and _is_columnar(tags):
        tags = [dict(zip(tags, values, strict=True)) for values in zip(*tags.values(), strict=True)]
    # More slots than characters must overlap, which is rejected below.
    slots = list(islice(_locate_values(text, tags) if isinstance(tags, dict) else map(_read_slot, tags), len(text) + 1))
    parts: list[tuple[str, str | None]] = []
    cursor = 0
    for start, end, label, slot_text, _ in sorted(_resolve_offset_units(text, slots), key=lambda slot: slot.start):
        if not cursor <= start < end <= len(text):
            raise PPCLError(
                f"the slot {label!r:.80} at {start}:{end} overlaps another or lies outside the text. Correct it."
            )
        if isinstance(slot_text, str) and not _is_same_text(slot_text, text[start:end]):
            raise PPCLError(
                f"the slot {label!r:.80} has the text {slot_text!r:.80}, but its offsets {start}:{end} select "
                f"{text[start:end]!r:.80}. Correct the offsets: `end` is exclusive."
            )
        parts += [(text[cursor:start], None), (text[start:end], label)]
        cursor = end
    return AnnotatedText.from_parts([*parts, (text[cursor:], None)])


def _is_columnar(tags: dict[str, Any]) -> bool:
    lengths = {len(column) if isinstance(column, list) else None for column in tags.values()}
    if len(lengths) != 1 or None in lengths:
        return False
    return any(start in tags and all(type(offset) is int for offset in tags[start]) for start, _ in _OFFSET_KEYS)


def _read_slot(entity: object) -> _Slot:
    match entity:
        case [start, end, label]:
            entity = {"start": start, "end": end, "label": label}
        case dict({"location": [start, end]}) if "start" not in entity:
            entity = entity | {"start": start, "end": end}
    if isinstance(entity, dict):
        if entity.get("entities") or entity.get("children"):
            raise PPCLError(f"the slot {entity!r:.160} has nested slots, and a word has one tag. Keep one level.")
        for start_key, end_key in _OFFSET_KEYS:
            if type(entity.get(start_key)) is type(entity.get(end_key)) is int:
                slot_text = entity.get("text", entity.get("body"))
                label = get_entity_label(entity)
                return _Slot(entity[start_key], entity[end_key], label, slot_text, entity.get("value"))
    raise PPCLError(
        f'the slot {entity!r:.160} lacks "start" or "end". Add both, as character offsets; "end" is exclusive. '
        f"{IGNORE_SLOTS_ADVICE}"
    )


def _resolve_offset_units(text: str, slots: list[_Slot]) -> list[_Slot]:
    """Convert UTF-16 offsets, which JavaScript tools write, to code points if the slots' texts then match better."""
    if text.isascii() or max(text) <= "\uffff":
        return slots
    unit_offsets = accumulate((1 + (character > "\uffff") for character in text), initial=0)
    indices = {offset: index for index, offset in enumerate(unit_offsets)}
    if not all(slot.start in indices and slot.end in indices for slot in slots):
        return slots

    def count_matches(candidates: list[_Slot]) -> int:
        """An exact match counts twice, since a shifted slice may differ only by a space."""
        count = 0
        for slot in candidates:
            expected, actual = str(slot.text or slot.value), text[slot.start : slot.end]
            count += (expected == actual) + _is_same_text(expected, actual) if slot.end <= len(text) else 0
        return count

    converted_slots = [slot._replace(start=indices[slot.start], end=indices[slot.end]) for slot in slots]
    return max(slots, converted_slots, key=count_matches)


def _is_same_text(first: str, second: str) -> bool:
    return "".join(first.casefold().split()) == "".join(second.casefold().split())


def _locate_values(text: str, values: dict[str, Any]) -> Iterator[_Slot]:
    """Yield the slot of each value, which must occur exactly once in `text`, as whole words, ignoring case."""
    offsets = find_word_offsets(text, split_words(text))
    words = tuple(text[start:end].casefold() for start, end in offsets)
    for label, entry in values.items():
        for item in entry if isinstance(entry, list) else [entry]:
            value = item.get("text", item.get("value", item)) if isinstance(item, dict) else item
            if value is None or value == "":
                continue
            value_words = tuple(map(str.casefold, split_words(check_length(str(value)))))
            starts = [
                index
                for index in range(len(words))
                if value_words and words[index : index + len(value_words)] == value_words
            ]
            if len(starts) != 1:
                cause = f"occurs {len(starts)} times in" if starts else "is not among the words of"
                raise PPCLError(
                    f"the value {value!r:.80} of the slot {label!r:.80} {cause} the text, so its span is unknown. "
                    f'Write this row\'s slots with "start", "end" and "label". {IGNORE_SLOTS_ADVICE}'
                )
            yield _Slot(offsets[starts[0]][0], offsets[starts[0] + len(value_words) - 1][1], label)

"""Parsing inline slot annotations, in Rasa's and MASSIVE's syntax."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.parsing import load_json

from .fields import check_unicode
from .spans import Span
from .words import MAX_CHARACTERS, Words, align_spans, check_length, split_words

# The target of a Markdown link, which has the same syntax as a Rasa slot label.
_LINK_PATTERN = r"\((?:\w+://|mailto:|www\.|\.{0,2}/|#|[\w./-]+\.(?:com|org|net|io|html?|md|pdf|png|jpe?g)[)/?#])"
_RASA_PATTERN = (
    rf"\[(?P<value>[^\[\]]+)\](?!{_LINK_PATTERN})"
    r"(?:\((?P<entity>[^():]+)(?::(?P<canonical>[^()]*))?\)|(?P<json>\{[^{}]*\}|\[\{[^\[\]]*\}\]))"
)
# The lookahead excludes the colon of a URL or a timestamp.
_MASSIVE_PATTERN = r"\[\s*(?P<label>[^\W\d][^\[\]:]*):(?!//|(?<=\s\d:)\d\d|(?<=\s\d\d:)\d\d)(?P<words>[^\[\]]*)\]"
_RASA_SLOT, _ANY_SLOT = re.compile(_RASA_PATTERN), re.compile(f"{_RASA_PATTERN}|{_MASSIVE_PATTERN}")
_MALFORMED_RASA_PATTERN = rf"\](?!{_LINK_PATTERN})[({{]"
_MALFORMED_RASA_SLOT = re.compile(_MALFORMED_RASA_PATTERN)
_MALFORMED_SLOT = re.compile(rf"{_MALFORMED_RASA_PATTERN}|\[[^\[\]]* : | : [^\[\]:]*\]")


class AnnotatedText(NamedTuple):
    """An utterance split into substrings. `spans` index into `parts`."""

    parts: Sequence[str]
    spans: Sequence[Span]

    @classmethod
    def from_parts(cls, parts: Iterable[tuple[str, str | None]]) -> Self:
        """Build from `(text, label)` pairs, where `label` is None outside slots."""
        texts, spans = [], []
        for index, (text, label) in enumerate(parts):
            texts.append(text)
            if label is not None:
                if not label.strip():
                    raise PPCLError(f"the slot {text!r} has an empty name. Add one.")
                spans.append(Span(label.strip(), index, index + 1))
        return cls(texts, spans)

    def to_words_and_spans(self) -> tuple[Words, tuple[Span, ...]]:
        """Split the text into words, and align the spans to them."""
        words = split_words(check_unicode("text", check_length("".join(self.parts))))
        return words, align_spans(words, self.parts, self.spans)


def parse_annotation(text: str, rasa_only: bool = False, compact_labels: Container[str] | None = None) -> AnnotatedText:
    """Parse Rasa's `at [five](time)` and `at [five]{"entity": "time"}`, and MASSIVE's `at [time : five]`.

    Args:
        text: The annotated utterance.
        rasa_only: Treat MASSIVE's syntax as plain text.
        compact_labels: The labels for which `[time: five]`, with no space before the colon, is a slot. None means all.
    """
    # Markup makes a text longer, but by less than a factor of 10.
    if len(text) > 10 * MAX_CHARACTERS:
        check_length(text)
    slot_pattern, malformed_pattern = (_RASA_SLOT, _MALFORMED_RASA_SLOT) if rasa_only else (_ANY_SLOT, _MALFORMED_SLOT)
    parts: list[tuple[str, str | None]] = []
    cursor = 0
    for match in slot_pattern.finditer(text):
        if match["value"] is None and not match["label"][-1].isspace():
            is_slot = compact_labels is None or match["label"] in compact_labels
            # A TOP parse's `[SL:NAME words ]` is left for `MarkupReader` to reject.
            if not is_slot or match["label"] in ("IN", "SL"):
                continue
        parts.append((text[cursor : match.start()], None))
        if match["value"] is None:
            parts.append((match["words"].strip(), match["label"]))
        else:
            parts.append((match["value"], match["entity"] or _parse_json_label(match["json"])))
        cursor = match.end()
    parts.append((text[cursor:], None))
    for part, label in parts:
        if label is None and malformed_pattern.search(part):
            raise PPCLError(
                f"the brackets in {part.strip()[:80]!r} do not mark a slot. Write it as [words](slot)"
                + ("." if rasa_only else " or [slot : words].")
            )
    return AnnotatedText.from_parts(parts)


def find_slot_labels(text: str) -> Iterator[str]:
    """Yield the labels of `[five](time)` and `[time : five]`, the two unambiguous forms."""
    for match in _ANY_SLOT.finditer(text):
        if match["entity"] or (match["label"] and match["label"][-1].isspace()):
            yield (match["entity"] or match["label"]).strip()


def find_inline_synonyms(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield the entity, words and canonical value of `[NYC](city:New York)` and `[NYC]{"value": "New York", ...}`."""
    for match in _RASA_SLOT.finditer(text) if len(text) <= 10 * MAX_CHARACTERS else ():
        annotation = {"entity": match["entity"], "value": match["canonical"]}
        if match["json"]:
            # `parse_annotation` reports invalid JSON.
            with suppress(json.JSONDecodeError):
                annotation = load_json(match["json"])
        match annotation[0] if isinstance(annotation, list) else annotation:
            case {"entity": str(entity), "value": str() | int() | float() as value}:
                synonym = entity.strip(), match["value"].strip(), str(value).strip()
                if all(synonym) and synonym[1] != synonym[2]:
                    yield synonym


def _parse_json_label(entity_json: str) -> str:
    try:
        entity, *other_entities = load_json(entity_json) if entity_json.startswith("[") else [load_json(entity_json)]
    except json.JSONDecodeError as error:
        raise PPCLError(
            f'{entity_json:.80} is not JSON ({error.msg}). Write it as {{"entity": "name"}}, with straight quotes.'
        ) from None
    if other_entities:
        raise PPCLError(f"{entity_json:.160} puts several slots on the same words, and a word has one tag. Keep one.")
    return get_entity_label(entity)


def get_entity_label(entity: dict[str, Any]) -> str:
    """Return the entity's name with its role and group, which distinguish slots: `city.departure#1`."""
    name = next(filter(None, map(entity.get, ("entity", "label", "slot", "labels"))), None)
    if isinstance(name, list):
        if len(name) > 1:
            raise PPCLError(f"the slot {entity!r:.160} has several labels, and a word has one tag. Keep one.")
        name = name[0]
    if not isinstance(name, str):
        raise PPCLError(f'the slot {entity!r:.160} has no name. Add "entity", as a string.')
    qualifiers = [(".", entity.get("role")), ("#", entity.get("group"))]
    return name + "".join(f"{separator}{value}" for separator, value in qualifiers if value is not None)

"""The paper's six formats: each combination of two layouts and three slot styles."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import ClassVar, Literal

from axolotl_ppcl.data import Span

from .base import PromptFormat
from .pieces import Choice, Script, Text, Word


class PaperFormat(PromptFormat):
    layout: ClassVar[Literal["simple", "structured"]]
    slot_style: ClassVar[Literal["tag", "sentinel", "extractive"]]

    def prompt(self, words: Sequence[str]) -> str:
        if self.slot_style == "tag":
            utterance = "".join(f" {word}" for word in words)
        else:
            # A sentinel token includes no space. With a leading space, the word has its usual tokenization.
            separator = " " if self.label_tokens else ""
            utterance = "".join(f"{self._render_sentinel(index)}{separator}{word}" for index, word in enumerate(words))
        if not self.labels.domains:
            return f"Utterance:{utterance} Intent:"
        return f"Utterance:{utterance} {'Domain' if self.layout == 'simple' else 'Intent in Domain'}:"

    def response(self, words: Sequence[str]) -> Script:
        if self.layout == "simple":
            if self.labels.domains:
                yield self.domain
                yield Text(" Intent:")
            yield self.intent
            yield Text(" Slots:")
            yield from self._generate_slots(len(words), terminator=" Arguments:")
        else:
            yield self.intent
            if self.labels.domains:
                yield Text(" in")
                yield self.domain
            yield Text(" Slots with Arguments:")
            yield from self._generate_slots(len(words), terminator=" with")

    def render_restatement(self, words: Sequence[str], spans: Sequence[Span]) -> Iterator[Text | Word]:
        for span_index, (label, start, end) in enumerate(spans):
            yield Text("," if span_index else " [", start)
            yield Text(self.spell("slot", _escape_slot_label(label), " " if span_index else ""), start)
            yield Text(" :", start)
            yield from (Word(f" {words[index]}", index) for index in range(start, end))
        yield Text("]" if spans else " []")

    def markers(self) -> Iterable[tuple[str, str]]:
        yield from (("slot", _escape_slot_label(label)) for label in self._slot_options)
        if self.slot_style != "tag":
            yield from (("word", str(index)) for index in range(self.sentinel_count))

    def _generate_slots(self, word_count: int, terminator: str) -> Script:
        if self.slot_style != "extractive":
            for index in range(word_count):
                if self.slot_style == "sentinel":
                    yield Text(self._render_sentinel(index), index)
                yield Choice("slot", self._slot_options, index)
            yield Text(terminator)
            return
        word_index = None
        while True:
            next_indices = range(0 if word_index is None else word_index + 1, word_count) if self.labels.slots else ()
            options = {None: terminator} | {index: self._render_sentinel(index) for index in next_indices}
            word_index = yield Choice("next_slot", options, word_index)
            if word_index is None:
                return
            yield Choice("slot", self._slot_options, word_index)

    def _render_sentinel(self, index: int) -> str:
        return self.spell("word", str(index)) if self.label_tokens and index < self.sentinel_count else f" <{index}>"

    @cached_property
    def _slot_options(self) -> dict[str | None, str]:
        labels = self.labels.slots if self.slot_style == "extractive" else (None, *self.labels.slots)
        space = " " if self.slot_style == "tag" else ""
        return {label: self.spell("slot", _escape_slot_label(label), space) for label in labels}


def _escape_slot_label(label: str | None) -> str:
    """`Other` denotes no slot, so the labels `Other`, `Other_`, `Other__` and so on get one more underscore."""
    if label is None:
        return "Other"
    return f"{label}_" if re.fullmatch("Other_*", label) else label

"""The label set of a data set or a model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from axolotl_ppcl.utils.errors import PPCLError

from .example import Example

_LABEL_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")


@dataclass(frozen=True)
class Labels:
    """The names of all intents, slot types and domains."""

    intents: tuple[str, ...]
    slots: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()

    @classmethod
    def from_examples(cls, examples: Iterable[Example]) -> Self:
        """Collect the labels of `examples`, in sorted order."""
        intents, slots, domains = set[str](), set[str](), set[str]()
        for example in examples:
            intents.add(example.intent)
            slots.update(span.label for span in example.spans)
            if example.domain is not None:
                domains.add(example.domain)
        return cls(tuple(sorted(intents)), tuple(sorted(slots)), tuple(sorted(domains)))

    @property
    def names(self) -> tuple[str, ...]:
        return self.intents + self.slots + self.domains


def check_label_case(examples: Iterable[Example]) -> None:
    """Reject intents, domains or slots whose names differ only in letter case: one class would train as two."""
    first_uses: dict[tuple[str, str], tuple[str, Example]] = {}
    for example in examples:
        slots = [("slot", span.label) for span in example.spans]
        for kind, label in [("intent", example.intent), ("domain", example.domain or ""), *slots]:
            first_label, first_example = first_uses.setdefault((kind, label.casefold()), (label, example))
            if label != first_label:
                raise PPCLError(
                    f"{example.location}: the {kind} {label!r} differs only in letter case from {first_label!r} at "
                    f"{first_example.location}. Use one spelling, or rename one if they are different {kind}s."
                )


def split_label_words(label: str) -> list[str]:
    """Split a label such as `alarm_set`, `fromloc.city_name` or `PlayMusic` into lower-case words."""
    return [word.lower() for word in _LABEL_WORD.findall(label)]

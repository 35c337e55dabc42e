"""A custom strategy to copy. Its responses look like `lights_on : light [] the [] hall [room]`.

Put the file where Python can import it, and name its module in the recipe: `type: bracketed`.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from axolotl_ppcl.prompt_strategies import Choice, PromptFormat, Script, Text, Word


class Format(PromptFormat):
    def prompt(self, words: Sequence[str]) -> str:
        return f"Request: {' '.join(words)}\nMeaning:"

    def response(self, words: Sequence[str]) -> Script:
        if self.labels.domains:
            yield self.domain
        yield self.intent
        yield Text(" :")
        for index, word in enumerate(words):
            yield Word(f" {word}", index)
            yield Choice("slot", self._slot_options, index)

    def markers(self) -> Iterable[tuple[str, str]]:
        return [("slot", slot) for slot in self.labels.slots]

    @cached_property
    def _slot_options(self) -> dict[str | None, str]:
        return {None: " []"} | {slot: f" [{self.spell('slot', slot, space='')}]" for slot in self.labels.slots}

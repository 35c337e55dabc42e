"""The recommended format: the response repeats each word and follows it with its BIO tag.

The prompt holds the whole utterance and each tag is adjacent to its word, so the model never has to count positions.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from axolotl_ppcl.data.spans import OUTSIDE

from .base import PromptFormat
from .pieces import Choice, Script, Word


class Format(PromptFormat):
    label_tokens_by_default = True

    def prompt(self, words: Sequence[str]) -> str:
        # After ">", the first word has a leading space, and so has the same tokens as its copy in the response.
        return f"> {' '.join(words)}\n"

    def response(self, words: Sequence[str]) -> Script:
        yield self.intent
        if self.labels.domains:
            yield self.domain
        tag = OUTSIDE
        for index, word in enumerate(words):
            yield Word(f" {word}", index)
            tag = yield Choice("tag", self._transitions[tag], index, parse_options=self._all_tags)

    def markers(self) -> Iterable[tuple[str, str]]:
        return [("tag", tag) for tag in self._transitions]

    @cached_property
    def _all_tags(self) -> dict[str, str]:
        """In unconstrained output, as in data files, an `I-` tag without a preceding `B-` tag starts a span."""
        return {tag: self.spell("tag", tag) for tag in self._transitions}

    @cached_property
    def _transitions(self) -> dict[str, dict[str, str]]:
        """The options that may follow each tag. An `I-` tag may only continue a span with the same label."""
        start_tags = {tag: self.spell("tag", tag) for tag in [OUTSIDE, *(f"B-{slot}" for slot in self.labels.slots)]}
        transitions = {OUTSIDE: start_tags}
        for slot in self.labels.slots:
            inside_tag = f"I-{slot}"
            transitions[f"B-{slot}"] = transitions[inside_tag] = start_tags | {
                inside_tag: self.spell("tag", inside_tag)
            }
        return transitions

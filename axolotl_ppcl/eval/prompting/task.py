"""The few-shot prompt for intent classification and slot filling, and the parser of its replies."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from random import Random
from typing import Any, Self

from axolotl_ppcl.data import Example, Labels, Prediction, Span
from axolotl_ppcl.data.words import Words, join_words
from axolotl_ppcl.modeling.chat import build_conversation
from axolotl_ppcl.utils.errors import PPCLError

from .request import Request

# A reply's token limit allows a slot on every word.
_BASE_REPLY_TOKENS, _REPLY_TOKENS_PER_WORD = 32, 8


@dataclass(frozen=True)
class PromptingTask:
    labels: Labels
    shots: Sequence[Example]

    @classmethod
    def from_examples(
        cls, train: Sequence[Example], shot_count: int, seed: int, test_utterances: Sequence[Words]
    ) -> Self:
        """Sample few-shot examples that cover as many intents as possible and are not in `test_utterances`."""
        examples_by_words = {example.words: example for example in train if example.slots_known}
        shuffled_utterances = Random(seed).sample(sorted(examples_by_words), len(examples_by_words))
        excluded_utterances = set(test_utterances)
        candidates = [examples_by_words[words] for words in shuffled_utterances if words not in excluded_utterances]
        if len(candidates) < shot_count:
            raise PPCLError(
                f"--shots {shot_count}: only {len(candidates)} training rows are not under test. Lower --shots."
            )
        examples_by_intent = defaultdict(list)
        for example in candidates:
            examples_by_intent[example.intent].append(example)
        round_robin = [example for cycle in zip_longest(*examples_by_intent.values()) for example in cycle if example]
        return cls(Labels.from_examples(train), round_robin[:shot_count])

    def build_request(self, words: Words) -> Request:
        exchanges = [(_format_utterance(example.words), _format_response(example)) for example in self.shots]
        messages = build_conversation(exchanges, _format_utterance(words))
        # Some chat templates have no system role.
        messages[0]["content"] = f"{self._format_instruction()}\n\n{messages[0]['content']}"
        return Request(messages, _BASE_REPLY_TOKENS + _REPLY_TOKENS_PER_WORD * len(words))

    def parse_output(self, words: Words, output: str) -> Prediction:
        """Parse the first JSON object in `output`. Skip a slot with an unknown label, or a value not in `words`."""
        # A reasoning block may hold draft JSON, and an unclosed block has no response after it.
        final_text = output.rpartition("</think>")[2].partition("<think>")[0]
        try:
            response = json.JSONDecoder().raw_decode(final_text, final_text.index("{"))[0]
        except (ValueError, RecursionError):
            return Prediction(words, output=output)
        if not isinstance(intent := response.get("intent"), str) or not intent:
            return Prediction(words, output=output)
        spans = self._align_slots(words, response.get("slots"))
        return Prediction(words, spans, _match_label(intent, self.labels.intents) or intent, output=output)

    def _align_slots(self, words: Words, slots: object) -> tuple[Span, ...]:
        """Assign each value its first occurrence in `words` that overlaps no previous value's."""
        spans: list[Span] = []
        for name, value in _iterate_slot_values(slots):
            if label := _match_label(name, self.labels.slots):
                for start, end in _find_occurrences(value, words):
                    if all(end <= span.start or span.end <= start for span in spans):
                        spans.append(Span(label, start, end))
                        break
        return tuple(sorted(spans, key=lambda span: span.start))

    def _format_instruction(self) -> str:
        return (
            "Give the intent and the slots of each utterance. Reply with one line of JSON and nothing else: "
            '{"intent": INTENT, "slots": {SLOT: VALUE}}. Copy each value from the utterance, '
            "and use a list where a slot has several.\n"
            f"Intents: {_dump_escaped_json(self.labels.intents)}\nSlots: {_dump_escaped_json(self.labels.slots)}"
        )


def _format_utterance(words: Words) -> str:
    return f"Utterance: {_dump_escaped_json(join_words(words))}"


def _format_response(example: Example) -> str:
    values_by_label = defaultdict(list)
    for label, start, end in example.spans:
        values_by_label[label].append(join_words(example.words[start:end]))
    slots = {label: values if len(values) > 1 else values[0] for label, values in values_by_label.items()}
    return _dump_escaped_json({"intent": example.intent, "slots": slots})


def _dump_escaped_json(value: str | dict[str, Any] | Sequence[str]) -> str:
    """Escape `<` and `[` in strings, so that none contains a special token such as `<|im_end|>` or `[INST]`."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).replace("<", r"\u003c").replace("[", r"\u005b")
    if isinstance(value, dict):
        entries = (f"{_dump_escaped_json(key)}: {_dump_escaped_json(item)}" for key, item in value.items())
        return "{" + ", ".join(entries) + "}"
    return f"[{', '.join(map(_dump_escaped_json, value))}]"


def _iterate_slot_values(slots: object) -> Iterator[tuple[str, str]]:
    for name, values in slots.items() if isinstance(slots, dict) else ():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, str | int | float):
                yield name, str(value)


def _match_label(name: str, labels: Sequence[str]) -> str | None:
    if name in labels:
        return name
    return next((label for label in labels if _normalize_text(label) == _normalize_text(name)), None)


def _find_occurrences(value: str, words: Words) -> Iterator[tuple[int, int]]:
    """Yield (start, end) for each range of `words` that equals `value`, ignoring case and whitespace."""
    expected = _normalize_text(value)
    for start in range(len(words)):
        prefix, end = "", start
        while end < len(words) and expected.startswith(prefix := prefix + _normalize_text(words[end])):
            end += 1
            if prefix == expected:
                yield start, end


def _normalize_text(text: str) -> str:
    return "".join(text.casefold().split())

"""Applying a `SlotLexicon` to predictions: tagging listed values that the model missed, and resolving synonyms."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from axolotl_ppcl.data import Example, Prediction, Span
from axolotl_ppcl.data.slot_lexicon import ANY_ENTITY, SlotLexicon, collect_entities, compute_value_key, list_entities
from axolotl_ppcl.data.slot_patterns import MATCH_TIMEOUT_SECONDS, PatternMatcher, compile_slot_pattern
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.utils.errors import PPCLError

_LOG = logging.getLogger(__name__)

type Normalizer = Callable[[str], Words]


def _check_pattern(pattern: str) -> str:
    try:
        compile_slot_pattern(pattern)
    except PPCLError as error:
        raise ValueError(str(error)) from None
    return pattern


class StoredSlotValues(BaseModel):
    """A `SlotResolver` in `ppcl.json`. Field names are the file's keys, so they never change."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    values: dict[str, tuple[str, ...]] = {}
    patterns: dict[str, tuple[Annotated[str, AfterValidator(_check_pattern)], ...]] = {}
    synonyms: dict[str, dict[str, str]] = {}
    intent_slots: dict[str, tuple[str, ...]] = {}
    preceding_words: dict[str, dict[str, int]] = {}


class _Rule(NamedTuple):
    """A listed value or a regex of an entity."""

    entity: str
    text: str
    is_pattern: bool


class _Match(NamedTuple):
    start: int
    end: int
    rule: _Rule


@dataclass(frozen=True)
class SlotResolver:
    """The part of a lexicon that is safe to apply to one model's predictions. It is falsy if it has no effect.

    Attributes:
        values: Each entity's values and synonyms to tag, as normalized, case-folded, space-separated words.
        patterns: Each entity's regexes to tag.
        synonyms: For each entity, the canonical value of each synonym's `compute_value_key`.
        intent_slots: The slot labels with values or patterns that each intent had in training, most frequent first.
        preceding_words: For those labels, how often each word preceded them in training. It selects between labels
            that match the same words, such as `city.from` and `city.to`.
    """

    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    patterns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    synonyms: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    intent_slots: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    preceding_words: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    @classmethod
    def from_training(cls, lexicon: SlotLexicon, examples: Sequence[Example], normalize: Normalizer) -> Self:
        """Build the resolver of a model that trains on `examples`. `normalize` returns the words that it sees."""
        if not lexicon or not (entities := collect_entities(examples)):
            return cls()
        values = {
            entity: tuple(sorted({" ".join(normalize(phrase)).casefold() for phrase in phrases} - {""}))
            for entity, phrases in lexicon.collect_phrases(examples).items()
            if entity in entities
        }
        patterns = {entity: texts for entity, texts in lexicon.patterns.items() if entity in entities}
        synonyms = {
            entity: {compute_value_key(synonym): value for synonym, value in canonical_values.items()}
            for entity, canonical_values in lexicon.synonyms.items()
            if entity in entities or entity == ANY_ENTITY
        }
        examples = [_normalize_example(example, normalize) for example in examples if example.slots_known]
        unreliable_rules = _find_unreliable_rules(_RuleIndex(values, patterns), examples)
        values = _remove_rules(values, unreliable_rules, is_pattern=False)
        patterns = _remove_rules(patterns, unreliable_rules, is_pattern=True)
        return cls(values, patterns, synonyms, *_count_slot_contexts(examples, {*values, *patterns}))

    @classmethod
    def from_stored(cls, stored: StoredSlotValues) -> Self:
        return cls(stored.values, stored.patterns, stored.synonyms, stored.intent_slots, stored.preceding_words)

    def to_stored(self) -> StoredSlotValues:
        return StoredSlotValues(
            values=dict(self.values),
            patterns=dict(self.patterns),
            synonyms={entity: dict(values) for entity, values in self.synonyms.items()},
            intent_slots=dict(self.intent_slots),
            preceding_words={label: dict(counts) for label, counts in self.preceding_words.items()},
        )

    def __bool__(self) -> bool:
        return bool(self.values or self.patterns or self.synonyms)

    def resolve_value(self, label: str, value: str) -> str:
        """Return the canonical value if `value` is a synonym for the slot `label`, ignoring case, or else `value`."""
        key = compute_value_key(value)
        for entity in (*list_entities(label), ANY_ENTITY):
            if (canonical_value := self.synonyms.get(entity, {}).get(key)) is not None:
                return canonical_value
        return value

    def add_listed_slots(self, prediction: Prediction) -> Prediction:
        """Tag the matches in `prediction`, whose words must be normalized, longest first.

        A match on untagged words becomes a span with confidence 1. One that also contains spans of a label that it
        serves replaces them, and takes their lowest confidence. Any other match is ignored.
        """
        if not (intent_labels := self.intent_slots.get(prediction.intent or "")):
            return prediction
        confidences = dict(
            zip(prediction.spans, prediction.slot_confidences or [1.0] * len(prediction.spans), strict=True)
        )
        span_by_index = {index: span for span in prediction.spans for index in range(span.start, span.end)}
        entities_by_range = defaultdict(set)
        for start, end, rule in self._rule_index.find_matches(prediction.words):
            entities_by_range[start, end].add(rule.entity)
        for start, end in sorted(entities_by_range, key=lambda bounds: (bounds[0] - bounds[1], bounds[0])):
            if all(index in span_by_index for index in range(start, end)):
                continue
            overlapping_spans = {span_by_index[index] for index in range(start, end) if index in span_by_index}
            labels = [
                label
                for label in intent_labels
                if not entities_by_range[start, end].isdisjoint(list_entities(label))
                and all(span.label == label and start <= span.start and span.end <= end for span in overlapping_spans)
            ]
            if labels:
                new_span = Span(self._select_label(labels, _get_preceding_word(prediction.words, start)), start, end)
                confidences[new_span] = min(map(confidences.pop, overlapping_spans), default=1.0)
                span_by_index |= dict.fromkeys(range(start, end), new_span)
        spans = tuple(sorted(confidences, key=lambda span: span.start))
        # A prediction without spans has no slot confidences even if its decoding computes them.
        has_confidences = prediction.slot_confidences or (not prediction.spans and prediction.confidence is not None)
        slot_confidences = tuple(confidences[span] for span in spans) if has_confidences else ()
        return replace(prediction, spans=spans, slot_confidences=slot_confidences)

    def _select_label(self, labels: Sequence[str], preceding_word: str) -> str:
        return max(labels, key=lambda label: self.preceding_words.get(label, {}).get(preceding_word, 0))

    @cached_property
    def _rule_index(self) -> "_RuleIndex":
        return _RuleIndex(self.values, self.patterns)


NO_SLOT_RESOLVER = SlotResolver()


class _RuleIndex:
    """Finds the matches of values and patterns, in time independent of the number of values."""

    def __init__(self, values: Mapping[str, Iterable[str]], patterns: Mapping[str, Iterable[str]]) -> None:
        # A flattened trie: each prefix of a value is a key, with the rules that end there.
        self.value_rules: dict[str, tuple[_Rule, ...]] = {}
        for entity, texts in values.items():
            for text in texts:
                self.value_rules[text] = (*self.value_rules.get(text, ()), _Rule(entity, text, False))
                prefix = text
                while (prefix := prefix.rpartition(" ")[0]) and prefix not in self.value_rules:
                    self.value_rules[prefix] = ()
        self.pattern_rules = {
            _Rule(entity, text, True): compile_slot_pattern(text)
            for entity, texts in patterns.items()
            for text in texts
        }

    def find_matches(self, words: Words, timed_out_rules: set[_Rule] | None = None) -> Iterator[_Match]:
        """Yield all matches. A pattern that times out has none; it is added to `timed_out_rules`, which are skipped."""
        for start in range(len(words)):
            for end in range(start + 1, len(words) + 1):
                if (rules := self.value_rules.get(" ".join(words[start:end]).casefold())) is None:
                    break
                yield from (_Match(start, end, rule) for rule in rules)
        if not self.pattern_rules:
            return
        matcher, timed_out_rules = PatternMatcher(words), set() if timed_out_rules is None else timed_out_rules
        for rule, pattern in self.pattern_rules.items():
            if rule not in timed_out_rules:
                try:
                    yield from (_Match(start, end, rule) for start, end in matcher.find_ranges(pattern))
                except TimeoutError:
                    timed_out_rules.add(rule)


def _normalize_example(example: Example, normalize: Normalizer) -> Example:
    """Normalize the text between each two slot boundaries separately, which keeps the spans aligned."""
    boundaries = sorted({0, len(example.words), *(index for span in example.spans for index in span[1:])})
    words: list[str] = []
    new_indices = {0: 0}
    for start, end in pairwise(boundaries):
        words += normalize(" ".join(example.words[start:end]))
        new_indices[end] = len(words)
    spans = tuple(Span(label, new_indices[start], new_indices[end]) for label, start, end in example.spans)
    return replace(example, words=tuple(words), spans=spans)


def _find_unreliable_rules(rule_index: _RuleIndex, examples: Iterable[Example]) -> set[_Rule]:
    """Return the rules that time out, or whose matches in `examples` are mostly not slots of their entity."""
    balances, timed_out_rules = Counter[_Rule](), set[_Rule]()
    for example in examples:
        for start, end, rule in rule_index.find_matches(example.words, timed_out_rules):
            span = next((span for span in example.spans if span.start <= start and end <= span.end), None)
            if span is None or rule.entity not in list_entities(span.label):
                balances[rule] -= 1
            # A part of a longer value, such as `york` in `new york`, is evidence for neither side.
            elif (span.start, span.end) == (start, end):
                balances[rule] += 1
    for entity, text, _ in sorted(timed_out_rules):
        _LOG.warning("The regex %r of %r took over %s s, so it is not used.", text, entity, MATCH_TIMEOUT_SECONDS)
    return timed_out_rules | {rule for rule, balance in balances.items() if balance < 0}


def _remove_rules(
    texts_by_entity: Mapping[str, Iterable[str]], rules: set[_Rule], is_pattern: bool
) -> dict[str, tuple[str, ...]]:
    return {
        entity: remaining_texts
        for entity, texts in texts_by_entity.items()
        if (remaining_texts := tuple(text for text in texts if (entity, text, is_pattern) not in rules))
    }


def _count_slot_contexts(
    examples: Iterable[Example], entities: set[str]
) -> tuple[dict[str, tuple[str, ...]], dict[str, dict[str, int]]]:
    """Return `intent_slots` and `preceding_words`, for the labels that `entities` serve."""
    label_counts, word_counts = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str]](Counter)
    for example in examples:
        for label, start, _ in example.spans:
            if not entities.isdisjoint(list_entities(label)):
                label_counts[example.intent][label] += 1
                word_counts[label][_get_preceding_word(example.words, start)] += 1
    intent_slots = {
        intent: tuple(label for label, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])))
        for intent, counts in sorted(label_counts.items())
    }
    competing_labels = {label for labels in intent_slots.values() if len(labels) > 1 for label in labels}
    return intent_slots, {label: dict(sorted(word_counts[label].items())) for label in sorted(competing_labels)}


def _get_preceding_word(words: Words, index: int) -> str:
    return words[index - 1].casefold() if index else ""

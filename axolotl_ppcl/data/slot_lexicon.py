"""The slot values that Rasa and Snips data lists besides its examples: lookups, regexes and synonyms."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from axolotl_ppcl.utils.errors import PPCLError

from .example import Example
from .fields import check_unicode
from .locations import resolve_source
from .reader_options import ReaderOptions
from .readers.lexicons import ANY_ENTITY, InvalidEntry, LexiconEntry, read_lexicon_entries
from .slot_patterns import compile_slot_pattern
from .words import check_length, split_words

_LOG = logging.getLogger(__name__)

_QUALIFIER_START = re.compile("[.#]")


@dataclass(frozen=True)
class SlotLexicon:
    """Listed values, regexes and synonyms by entity. It is falsy if it has none.

    An entity serves the slot label of its name, and that label with a role or a group: see `list_entities`. The
    lists of a Snips entity are stored under the name of each slot that has that entity.

    Attributes:
        values: The listed values of each entity.
        patterns: The valid regexes of each entity.
        synonyms: For each entity, the canonical value of each synonym. Rasa's `synonym` blocks name no entity, so
            they are under `ANY_ENTITY`.
    """

    values: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    patterns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    synonyms: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @classmethod
    def from_entries(cls, entries: Iterable[LexiconEntry]) -> Self:
        """Drop duplicates. As in Rasa, the last canonical value of a synonym wins."""
        texts: dict[str, dict[str, dict[str, str]]] = {"value": {}, "regex": {}, "synonym": {}}
        for entry in entries:
            texts[entry.kind].setdefault(entry.entity, {})[entry.text] = entry.canonical_value
        return cls(
            {entity: tuple(values) for entity, values in texts["value"].items()},
            {entity: tuple(patterns) for entity, patterns in texts["regex"].items()},
            texts["synonym"],
        )

    @classmethod
    def merge(cls, *lexicons: "SlotLexicon") -> Self:
        """Return the union of `lexicons`."""
        return cls.from_entries(entry for lexicon in lexicons for entry in lexicon._iterate_entries())

    def __bool__(self) -> bool:
        return bool(self.values or self.patterns or self.synonyms)

    def collect_phrases(self, examples: Iterable[Example]) -> dict[str, list[str]]:
        """Return the listed values and synonyms of each entity, sorted.

        A synonym without an entity belongs to each entity that has its canonical value, or another synonym of that
        value, in this lexicon or in a slot of `examples`.
        """
        phrases = defaultdict[str, set[str]](set)
        for entity, texts in [*self.values.items(), *self.synonyms.items()]:
            if entity != ANY_ENTITY:
                phrases[entity].update(texts)
        if shared_synonyms := self.synonyms.get(ANY_ENTITY):
            synonym_groups = defaultdict(list)
            for synonym, canonical_value in shared_synonyms.items():
                synonym_groups[canonical_value].append(synonym)
            entities_by_key = self._index_entities(examples)
            for canonical_value, synonyms in synonym_groups.items():
                for text in (canonical_value, *synonyms):
                    for entity in entities_by_key.get(compute_value_key(text), ()):
                        phrases[entity].update(synonyms)
        return {entity: sorted(phrases[entity]) for entity in sorted(phrases)}

    def _index_entities(self, examples: Iterable[Example]) -> dict[str, set[str]]:
        """Map the key of each value in this lexicon or in `examples` to the entities that have it."""
        entities_by_key = defaultdict(set)
        for entry in self._iterate_entries():
            if entry.kind != "regex" and entry.entity != ANY_ENTITY:
                for text in filter(None, (entry.text, entry.canonical_value)):
                    entities_by_key[compute_value_key(text)].add(entry.entity)
        for example in examples:
            for label, start, end in example.spans:
                entities_by_key[compute_value_key(" ".join(example.words[start:end]))].add(list_entities(label)[-1])
        return entities_by_key

    def _iterate_entries(self) -> Iterator[LexiconEntry]:
        for entity, values in self.values.items():
            yield from (LexiconEntry("", "value", entity, value) for value in values)
        for entity, patterns in self.patterns.items():
            yield from (LexiconEntry("", "regex", entity, pattern) for pattern in patterns)
        for entity, synonyms in self.synonyms.items():
            yield from (LexiconEntry("", "synonym", entity, *item) for item in synonyms.items())


EMPTY_LEXICON = SlotLexicon()


def read_slot_lexicon(source: str | Path, reader_options: ReaderOptions) -> SlotLexicon:
    """Read the lexicon of a source of `read_examples`. It is empty unless the data is Rasa's or Snips'.

    An invalid entry is logged and skipped. A directory's dev and test files are not read.
    """
    lexicon, errors = scan_slot_lexicon(source, reader_options)
    for error in errors:
        _LOG.warning("%s This entry is skipped.", error)
    return lexicon


def scan_slot_lexicon(source: str | Path, reader_options: ReaderOptions) -> tuple[SlotLexicon, list[PPCLError]]:
    """Like `read_slot_lexicon`, but return the error of each invalid entry instead of logging it."""
    entries, errors = [], []
    if not str(source).startswith("public:"):
        for entry in read_lexicon_entries(resolve_source(source), reader_options):
            try:
                entries.append(_check_entry(entry))
            except PPCLError as error:
                errors.append(PPCLError(f"{entry.origin}: {error}"))
    return SlotLexicon.from_entries(entries), errors


def list_entities(label: str) -> list[str]:
    """Return the entities that serve `label`, most specific first: `city.from#1`, `city.from`, `city`."""
    return [label, *reversed([label[: match.start()] for match in _QUALIFIER_START.finditer(label, 1)])]


def collect_entities(examples: Iterable[Example]) -> set[str]:
    """Return the entities that serve any slot of `examples`."""
    labels = {span.label for example in examples for span in example.spans}
    return {entity for label in labels for entity in list_entities(label)}


def compute_value_key(value: str) -> str:
    """Return a key that is equal for values that differ only in letter case or in the spaces around words."""
    return " ".join(split_words(value.casefold()))


def _check_entry(entry: LexiconEntry | InvalidEntry) -> LexiconEntry:
    if isinstance(entry, InvalidEntry):
        raise PPCLError(entry.message)
    check_unicode(entry.kind, entry.entity + entry.text + entry.canonical_value)
    if entry.kind == "regex":
        compile_slot_pattern(entry.text)
    else:
        check_length(entry.text)
    return entry

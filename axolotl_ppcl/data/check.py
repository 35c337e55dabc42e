"""The report of `ppcl check`: label counts, suspicious labels, duplicates, slot value lists and invalid rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Self
from unicodedata import normalize

from tabulate import tabulate

from axolotl_ppcl.utils.errors import PPCLError

from .example import Example
from .reader_options import ReaderOptions
from .slot_lexicon import ANY_ENTITY, EMPTY_LEXICON, SlotLexicon, collect_entities, scan_slot_lexicon
from .sources import scan_examples
from .splits import find_split_in_path, normalize_split_name
from .words import split_words

_RARE_LABEL_THRESHOLD = 5
_MAX_LINES_PER_SECTION = 10


@dataclass(frozen=True)
class DataCheck:
    """Examples by split, train first, their lexicon, and the errors in both. `str()` formats the report."""

    splits: dict[str, list[Example]]
    row_errors: list[str]
    slot_lexicon: SlotLexicon = EMPTY_LEXICON
    bad_lexicon_entries: Sequence[str] = ()

    @classmethod
    def from_sources(cls, sources: Sequence[str], reader_options: ReaderOptions) -> Self:
        """Read all rows of `sources`. If there are several, each source without splits counts as one split."""
        splits, row_errors = defaultdict(list), []
        for source in sources:
            default_split = (find_split_in_path(Path(Path(source).name)) or source) if len(sources) > 1 else "all"
            for result in scan_examples(source, None, None, reader_options):
                if isinstance(result, PPCLError):
                    row_errors.append(str(result))
                else:
                    splits[normalize_split_name(result.split) if result.split else default_split].append(result)
        scans = [scan_slot_lexicon(source, reader_options) for source in sources]
        return cls(
            dict(sorted(splits.items(), key=lambda item: item[0] != "train")),
            row_errors,
            SlotLexicon.merge(*(lexicon for lexicon, _ in scans)),
            [str(error) for _, errors in scans for error in errors],
        )

    def __str__(self) -> str:
        findings = {
            f"Rare labels, on under {_RARE_LABEL_THRESHOLD} training rows": self._find_rare_labels(),
            "Labels that training lacks": self._find_unseen_labels(),
            "Labels that differ only in case or punctuation": self._find_similar_labels(),
            "Duplicates with conflicting labels": self._find_conflicts(),
            "Overlap between splits": self._find_overlaps(),
        }
        if self.slot_lexicon:
            findings["Slot value lists"] = self._describe_lists()
            findings["Lists that match no slot"] = self._find_unused_lists()
        sections = [
            self._format_counts(),
            *(format_section(title, list(lines), _MAX_LINES_PER_SECTION) for title, lines in findings.items()),
        ]
        if errors := list(self.bad_lexicon_entries):
            sections.append(format_section("Bad list entries", errors, len(errors)))
        return "\n\n".join([*sections, format_section("Bad rows", self.row_errors, len(self.row_errors))])

    def _find_rare_labels(self) -> Iterator[str]:
        counts = next(iter(self._label_counts.values()), Counter())
        for (kind, label), count in sorted(counts.items(), key=lambda item: (item[1], item[0])):
            if count < _RARE_LABEL_THRESHOLD:
                yield f"{kind} {label!r}: {count}"

    def _find_unseen_labels(self) -> Iterator[str]:
        split_counts = list(self._label_counts.items())
        for split, counts in split_counts[1:]:
            for kind, label in sorted(counts.keys() - split_counts[0][1].keys()):
                yield f"{kind} {label!r}: {counts[kind, label]} in {split}"

    def _find_similar_labels(self) -> Iterator[str]:
        spellings = defaultdict(list)
        for kind, label in sorted(set().union(*self._label_counts.values())):
            spellings[kind, "".join(filter(str.isalnum, normalize("NFKC", label).casefold())) or label].append(label)
        for (kind, _), labels in spellings.items():
            if len(labels) > 1:
                yield f"{kind} {', '.join(map(repr, labels))}"

    def _find_conflicts(self) -> Iterator[str]:
        for group in self._duplicate_groups.values():
            if len(group) > 1 and len(variants := {_format_labels(example): example for _, example in group}) > 1:
                details = "; ".join(f"{labels} at {example.origin}" for labels, example in variants.items())
                yield f"{group[0][1].text!r}: {details}"

    def _find_overlaps(self) -> Iterator[str]:
        shared_examples = defaultdict(list)
        for group in self._duplicate_groups.values():
            for split_pair in combinations(dict(group), 2):
                shared_examples[split_pair].append(group[-1][1])
        for (first, second), examples in shared_examples.items():
            yield f"{first} and {second} share {len(examples):,}, such as {examples[0].text!r} at {examples[0].origin}"

    def _describe_lists(self) -> Iterator[str]:
        lexicon = self.slot_lexicon
        lists = {"values": lexicon.values, "regexes": lexicon.patterns, "synonyms": lexicon.synonyms}
        for entity in sorted(set().union(*lists.values())):
            counts = [f"{kind} {len(entries[entity]):,}" for kind, entries in lists.items() if entity in entries]
            yield f"{'any slot' if entity == ANY_ENTITY else repr(entity)}: {', '.join(counts)}"

    def _find_unused_lists(self) -> Iterator[str]:
        lexicon, examples = self.slot_lexicon, next(iter(self.splits.values()), [])
        entities = collect_entities(examples)
        for entity in sorted({*lexicon.values, *lexicon.patterns, *lexicon.synonyms} - entities - {ANY_ENTITY}):
            yield f"{entity!r}: no training row has this slot"
        phrases = lexicon.collect_phrases(examples)
        used_phrases = {phrase for entity in entities for phrase in phrases.get(entity, ())}
        synonyms = lexicon.synonyms.get(ANY_ENTITY, {})
        for value in sorted({value for synonym, value in synonyms.items() if synonym not in used_phrases}):
            yield f"synonyms of {value!r}: no slot or lookup has any of them"

    def _format_counts(self) -> str:
        table = []
        for split, examples in self.splits.items():
            kind_counts = Counter(kind for kind, _ in self._label_counts[split])
            class_counts = [kind_counts[kind] for kind in ("intent", "domain", "slot")]
            span_count = sum(len(example.spans) for example in examples)
            max_word_count = max(len(example.words) for example in examples)
            table.append([split, len(examples), *class_counts, span_count, max_word_count])
        headers = ["Split", "Examples", "Intents", "Domains", "Slot types", "Slots", "Most words"]
        return tabulate(table, headers, intfmt=",")

    @cached_property
    def _label_counts(self) -> dict[str, Counter[tuple[str, str]]]:
        """For each split, the number of examples that have each `(kind, label)`."""
        return {
            split: Counter(label for example in examples for label in _collect_labels(example))
            for split, examples in self.splits.items()
        }

    @cached_property
    def _duplicate_groups(self) -> dict[str, list[tuple[str, Example]]]:
        """The `(split, example)` pairs that have each normalized text."""
        groups = defaultdict(list)
        for split, examples in self.splits.items():
            for example in examples:
                groups[_normalize_text(example.text)].append((split, example))
        return groups


def _collect_labels(example: Example) -> set[tuple[str, str]]:
    domain = [("domain", example.domain)] if example.domain else []
    return {("intent", example.intent), *domain, *(("slot", span.label) for span in example.spans)}


def _format_labels(example: Example) -> str:
    slots = [(label, _normalize_text(" ".join(example.words[start:end]))) for label, start, end in example.spans]
    return " ".join([repr(example.intent), *(f"[{label!r}: {value!r}]" for label, value in slots)])


def _normalize_text(text: str) -> str:
    return " ".join(split_words(text.casefold()))


def format_section(title: str, lines: list[str], max_line_count: int) -> str:
    overflow_lines = [f"and {len(lines) - max_line_count:,} more"] if len(lines) > max_line_count else []
    return "\n  ".join([f"{title}: {len(lines) or 'none'}", *lines[:max_line_count], *overflow_lines])

"""Joining a table of pairs to the clean examples: by id, by clean text, or through a row's own labels."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.example_builder import ExampleBuilder
from axolotl_ppcl.data.fields import Fields, Row, get_optional_string
from axolotl_ppcl.data.intents import read_intent
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.splits import is_same_split
from axolotl_ppcl.data.training_hashes import hash_utterance
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.utils.errors import PPCLError, add_error_location

from .pair_check import check_pair_sources
from .pair_table import (
    check_not_tokenized,
    expand_nbest,
    get_source_id,
    has_noisy_tags,
    read_clean_words,
    read_noisy_words,
    read_pair_rows,
)
from .projection import project_slots
from .twin import Twin

LOG = logging.getLogger(__name__)


@dataclass
class JoinedPairs:
    # For each hypothesis of the table, in order: its row, and its twin or None if the row is left out.
    hypotheses: list[tuple[Row, Twin | None]] = field(default_factory=list)
    # The clean texts that are not among the examples, with the labels of their rows.
    extra_sources: list[Example] = field(default_factory=list)
    # Rows whose source is not among the examples, such as rows of another split.
    unmatched_count: int = 0
    # Rows whose clean text has several different labels, among the examples and the row itself.
    ambiguous_count: int = 0

    @property
    def twins(self) -> list[Twin]:
        return [twin for _, twin in self.hypotheses if twin]

    def describe_omissions(self) -> list[str]:
        causes = {
            "have no clean row's id or text": self.unmatched_count,
            "have a clean text with conflicting labels": self.ambiguous_count,
        }
        return [f"{count:,} of the file's rows {cause}, and are left out." for cause, count in causes.items() if count]


def join_pairs(
    path: str, examples: Sequence[Example], reader_options: ReaderOptions, *, extra_id_prefix: str | None = None
) -> JoinedPairs:
    """Read the table at `path`, and join each row to its source in `examples`.

    With `extra_id_prefix`, a row with an intent and a clean text that no example has becomes one of `extra_sources`.

    Raises:
        PPCLError: If a row is malformed or its id is ambiguous, or if the ids refer to the wrong examples.
    """
    rows = read_pair_rows(path, reader_options)
    builder, index, joined = ExampleBuilder(rows), _SourceIndex(examples), JoinedPairs()
    row_labels = None if extra_id_prefix is None else RowLabelReader(rows, extra_id_prefix, examples)
    extra_sources: dict[object, Example] = {}
    sources, id_twins = [], []
    for row in rows:
        with add_error_location(row.origin):
            if row.error:
                raise PPCLError(row.error)
            clean_words = read_clean_words(row.fields)
            matches = index.find_by_text(clean_words, row.fields) if clean_words else index.find_by_id(row.fields)
            source = index.select_source(matches, clean_words, row.fields) if matches else None
            if not matches and row_labels and (source := row_labels.build_source(row)):
                source = extra_sources.setdefault((source.words, _get_labels(source)), source)
            if source:
                sources.append((row, source.words))
            elif matches:
                joined.ambiguous_count += 1
            else:
                joined.unmatched_count += 1
            for hypothesis in expand_nbest(row):
                twin = _build_twin(hypothesis, source, builder) if source else None
                joined.hypotheses.append((hypothesis, twin))
                if twin and not clean_words:
                    id_twins.append(twin.example)
    check_not_tokenized(sources)
    check_pair_sources(examples, id_twins)
    joined.extra_sources = list(extra_sources.values())
    return joined


def warn_of_omissions(path: str, joined: JoinedPairs) -> None:
    for omission in joined.describe_omissions():
        _warn_once(f"{path}: {omission}")


@cache
def _warn_once(message: str) -> None:
    """A workflow joins the same table several times."""
    LOG.warning(message)


class RowLabelReader:
    """Builds examples from the clean texts and the labels of `rows`, to go with `examples`."""

    def __init__(self, rows: Sequence[Row], id_prefix: str, examples: Sequence[Example] = ()) -> None:
        self._id_prefix, self._splits = id_prefix, {example.split for example in examples} or {None}
        clean_rows = list(map(self._convert_row, rows))
        self._builder = ExampleBuilder(clean_rows)
        # A table without any slot annotation does not say that its rows have no slots.
        self._slots_known = not any(example.spans for example in examples) or any(self._scan_slots(clean_rows))

    def build_source(self, row: Row) -> Example | None:
        """Return None unless `row` has a clean text and an intent, and belongs to a split of the examples."""
        is_labelled = read_clean_words(row.fields) and read_intent(row.fields)
        if not is_labelled or not any(is_same_split(split, row.fields["split"]) for split in self._splits):
            return None
        return replace(self._builder.build_example(self._convert_row(row)), slots_known=self._slots_known)

    def _convert_row(self, row: Row) -> Row:
        fields = {key: value for key, value in row.fields.items() if key not in ("words", "source_id", "perturbation")}
        if has_noisy_tags(row.fields):
            del fields["tags"]
        return row._replace(
            fields=fields | {"text": fields.get("clean"), "id": f"{self._id_prefix}:{fields['position']}"}
        )

    def _scan_slots(self, clean_rows: Sequence[Row]) -> Iterator[bool]:
        for row in clean_rows:
            try:
                yield bool(row.fields.get("tags") or self._builder.read_utterance(row.fields)[1])
            except PPCLError:
                # `build_source` reports the error, if the row is needed.
                continue


class _SourceIndex:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._by_id, self._by_text = defaultdict[str, list[Example]](list), defaultdict[str, list[Example]](list)
        for example in sorted(examples, key=lambda example: (example.split or "", len(example.id), example.id)):
            self._by_id[example.id].append(example)
            self._by_text[hash_utterance(example.text)].append(example)
        self._use_counts = Counter[Example]()

    def find_by_id(self, fields: Fields) -> list[Example]:
        """Return at most one example."""
        if (source_id := get_source_id(fields)) is None:
            raise PPCLError(
                "this pair has no id and no clean text. Give it the `id` or the `clean` text of its source."
            )
        matches = _select_split(self._by_id.get(source_id, ()), fields)
        if len(matches) > 1:
            raise PPCLError(
                f"the id {source_id!r} matches both {matches[0].location} and {matches[1].location}. "
                "Give each clean row a unique id."
            )
        if matches and read_intent(fields) not in (None, matches[0].intent):
            raise PPCLError(
                f"{matches[0].location} has this id, but another intent. Use pairs of the same data and split."
            )
        return matches

    def find_by_text(self, clean_words: Words, fields: Fields) -> list[Example]:
        return _select_split(self._by_text.get(hash_utterance(" ".join(clean_words)), ()), fields)

    def select_source(self, matches: list[Example], clean_words: Words, fields: Fields) -> Example | None:
        """Return None if the row's intent, id and exact spelling leave conflicting labels among `matches`."""
        intent, source_id = read_intent(fields), get_source_id(fields)
        matches = [example for example in matches if intent in (None, example.intent)]
        preferences: list[Callable[[Example], bool]] = [
            lambda example: example.id == source_id,
            lambda example: example.retokenize_words().words == clean_words,
        ]
        for is_preferred in preferences:
            matches = list(filter(is_preferred, matches)) or matches
        if len(set(map(_get_labels, matches))) != 1:
            return None
        # Rows with one clean text take its duplicates in turn, so that each duplicate gets twins.
        source = min(matches, key=self._use_counts.__getitem__)
        self._use_counts[source] += 1
        return source


def _select_split(examples: Sequence[Example], fields: Fields) -> list[Example]:
    return [example for example in examples if is_same_split(example.split, fields["split"])]


def _get_labels(example: Example) -> object:
    slots = tuple((label, hash_utterance(" ".join(example.words[start:end]))) for label, start, end in example.spans)
    return example.intent, example.domain, slots


def _build_twin(row: Row, source: Example, builder: ExampleBuilder) -> Twin:
    fields = row.fields
    words, spans = builder.read_utterance(fields) if has_noisy_tags(fields) else (read_noisy_words(fields), None)
    twin = project_slots(source, words)
    twin_id = get_optional_string(fields, "source_id") and get_optional_string(fields, "id")
    example = replace(
        twin.example,
        id=twin_id or f"{source.id}:pair-{fields['position']}",
        source_id=source.id,
        perturbation=get_optional_string(fields, "perturbation") or "pairs",
        origin=row.origin,
    )
    if spans is not None and twin.example.words == words:
        example = replace(example, spans=spans, slots_known=True)
    return Twin(example, twin.alignment)

"""Word-level perturbations: a kind proposes edits, and a random subset that preserves the slot spans is applied."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from axolotl_ppcl.data import Example, Span
from axolotl_ppcl.data.words import Words

from .twin import Candidate, SampleSeed, Twin

# The token that ASR emits for an out-of-vocabulary word.
UNKNOWN_WORD = "<unk>"


class Edit(NamedTuple):
    """Replace the source words `[start:end]` with `words`. Either may be empty, for an insertion or a deletion."""

    start: int
    end: int
    words: Sequence[str]

    def overlaps_edit(self, other: "Edit") -> bool:
        return self[:2] == other[:2] or (self.start < other.end and other.start < self.end)


type EditProposer = Callable[[Example, Random], Iterable[Edit]]


@dataclass(frozen=True)
class EditPerturbation:
    """A `Perturbation` that applies a random subset of the edits from `proposer`.

    Attributes:
        proposer: Yields the possible edits of an example. It must be picklable.
        max_edits: The maximum number of edits in a twin. None applies every proposed edit.
        failure_reason: The rejection reason for an example that has no valid edit.
        protected_words: Lower-case words that no edit may replace, delete or insert.
    """

    proposer: EditProposer
    max_edits: int | None
    failure_reason: str
    protected_words: frozenset[str] = frozenset()

    def __call__(self, examples: Sequence[Example], sample_seed: SampleSeed) -> Iterator[Candidate]:
        for example in examples:
            rng = sample_seed.create_rng(example)
            edits = self.propose_edits(example, rng)
            if edits and self.max_edits:
                edits = sample_edits(edits, self.max_edits, rng)
            twin = apply_edits(example, edits) if edits else None
            yield twin if twin and twin.example.words else self.failure_reason

    def propose_edits(self, example: Example, rng: Random) -> list[Edit]:
        """Return the proposed edits that preserve the slot spans and `protected_words`."""
        return [edit for edit in self.proposer(example, rng) if self._is_valid_edit(edit, example)]

    def _is_valid_edit(self, edit: Edit, example: Example) -> bool:
        start, end, words = edit
        protected_words = self.protected_words
        if protected_words and not protected_words.isdisjoint(map(str.lower, example.words[start:end] or words)):
            return False
        for span in example.spans:
            if span.start < end and start < span.end:
                # Inside a slot, only replacements are valid: no insertion or deletion.
                return span.start <= start < end <= span.end and bool(words)
        return True


@dataclass(frozen=True)
class WordSubstitution:
    """An `EditProposer` that samples one replacement for each word that has any."""

    # Maps a lower-case utterance to the possible replacements of each word.
    find_replacements: Callable[[Words], Sequence[Sequence[str]]]

    def __call__(self, example: Example, rng: Random) -> Iterator[Edit]:
        for index, replacements in enumerate(self.find_replacements(lowercase_words(example.words))):
            if replacements:
                yield Edit(index, index + 1, match_case(rng.choice(replacements), example.words[index]))


def lowercase_words(words: Sequence[str]) -> Words:
    """Return `words` in lower case and with ASCII apostrophes, as the lexicons list them."""
    return tuple(" ".join(words).lower().replace("’", "'").split())


def match_case(phrase: str, reference_word: str) -> list[str]:
    """Split `phrase` into words, upper-cased or capitalized if `reference_word` is."""
    if reference_word.isupper() and len(reference_word) > 1:
        return phrase.upper().split()
    return (phrase.capitalize() if reference_word[0].isupper() else phrase).split()


def sample_edits(edits: Sequence[Edit], max_count: int, rng: Random) -> list[Edit]:
    """Sample between 1 and `max_count` of `edits`, which must not be empty."""
    return rng.sample(edits, rng.randint(1, min(max_count, len(edits))))


def apply_edits(source: Example, edits: Iterable[Edit]) -> Twin:
    """Return the twin of `source` with `edits` applied. Of overlapping edits, only the leftmost is applied."""
    words: list[str] = []
    alignment: list[int | None] = []
    cursor = 0
    for start, end, new_words in sorted(edits, key=lambda edit: edit[:2]):
        if start >= cursor:
            words += [*source.words[cursor:start], *new_words]
            alignment += range(cursor, start)
            alignment += [min(start + offset, end - 1) if start < end else None for offset in range(len(new_words))]
            cursor = end
    words += source.words[cursor:]
    alignment += range(cursor, len(source.words))
    spans = []
    for label, start, end in source.spans:
        new_start = new_end = alignment.index(start)
        while new_end < len(words) and alignment[new_end] in range(start, end):
            new_end += 1
        spans.append(Span(label, new_start, new_end))
    return Twin(replace(source, words=tuple(words), spans=tuple(spans)), tuple(alignment))

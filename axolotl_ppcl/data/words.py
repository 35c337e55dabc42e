"""Splitting text into words, identically in training and prediction, and independently of labels."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from operator import itemgetter

import regex

from axolotl_ppcl.utils.errors import PPCLError

from .spans import Span

type Words = tuple[str, ...]
type Splitter = Callable[[str], Words]
# The start and end of each word in a text, in order.
type Offsets = Sequence[tuple[int, int]]

MAX_CHARACTERS = 5000

# Chinese and Japanese have no spaces, so each character is a word, as in MASSIVE's tools.
_CJK_RANGES = "\u3001-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U000323af"
_SPACED_WORD = re.compile(rf"[{_CJK_RANGES}][\u3099\u309a]?|[^\s{_CJK_RANGES}]+")

_LETTER = rf"[\w--[{_CJK_RANGES}]]"
_CLITIC = rf"['’](?:s|d|ll|re|ve)(?!{_LETTER})"
_WORD = regex.compile(
    rf"""
      (?:i|you|s?he|it|we|they|that|t?here|what|who|where|when|how|why|let) {_CLITIC}  # no slot ends in `what's`
    | {_CLITIC}                                                                        # one may in `maria's`
    | (?:[cdjlmnst]|qu) (?!{_CLITIC}) ['’] (?={_LETTER}|$)                             # or start in `l'hôtel`
    | (?:[a-z]\.){{2,}}
    | {_LETTER}+ (?: (?: [.@&] | (?!{_CLITIC})['’] | (?<=\d)[,:/](?=\d) ) {_LETTER}+ )*
    | \X
    """,
    regex.VERSION1 | regex.VERBOSE | regex.IGNORECASE,
)
_NO_SPACE_BEFORE = regex.compile(rf"(?i) (?=[,.?!;:%)]|{_CLITIC})|(?<=[$€£(]) |(?<=\w) (-) (?=\w)", regex.VERSION1)


def split_words(text: str) -> Words:
    """Split `text` into a model's input words. Punctuation and emoji are separate, so a slot can end before them."""
    chunks = text.split()
    if text.isascii() and text.replace(" ", "").isalnum():
        return tuple(chunks)
    return tuple(word for chunk in chunks for word in _WORD.findall(chunk))


def split_at_spaces(text: str) -> Words:
    """Split pre-tokenized `text` at white space, and between CJK characters."""
    return tuple(text.split() if text.isascii() else _SPACED_WORD.findall(text))


def get_word_ids(words: Sequence[str], splitter: Splitter = split_words) -> list[int]:
    """For each word that `splitter` produces, return the index in `words` of the word that contains it."""
    return [index for index, word in enumerate(words) for _ in splitter(word)]


def join_words(words: Sequence[str]) -> str:
    """Detokenize `words`, for a model that was not trained on the output of `split_words`."""
    return _NO_SPACE_BEFORE.sub(r"\1", " ".join(words))


def find_word_offsets(text: str, words: Sequence[str]) -> list[tuple[int, int]]:
    """Return the start and end character offsets of each of `words` in `text`."""
    offsets, end = [], 0
    for word in words:
        start = text.index(word, end)
        offsets.append((start, end := start + len(word)))
    return offsets


def check_length(text: str) -> str:
    """Return `text`, or raise `PPCLError` if it is longer than `MAX_CHARACTERS`."""
    if len(text) > MAX_CHARACTERS:
        raise PPCLError(f"this utterance has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Split it.")
    return text


def align_spans(words: Sequence[str], parts: Sequence[str], spans: Sequence[Span]) -> tuple[Span, ...]:
    """Re-index `spans` from `parts` to `words`, two segmentations of one text that may differ in white space.

    Raises:
        PPCLError: If a span starts or ends inside a word.
    """
    if not spans:
        return ()
    word_index_by_offset = {offset: index for index, offset in enumerate(_compute_boundaries(words))}
    offsets = _compute_boundaries(parts)
    aligned_spans = []
    for label, start, end in spans:
        word_start, word_end = word_index_by_offset.get(offsets[start]), word_index_by_offset.get(offsets[end])
        if word_start is None or word_end is None or word_start == word_end:
            value = " ".join(parts[start:end]).strip()
            raise PPCLError(
                f"the {label} slot {value!r} does not cover whole words. Extend it, or put spaces around it."
            )
        aligned_spans.append(Span(label, word_start, word_end))
    return tuple(aligned_spans)


def expand_spans(words: Sequence[str], parts: Sequence[str], spans: Iterable[Span]) -> tuple[Span, ...]:
    """Like `align_spans`, for predictions: a span expands to each word that it overlaps and no previous span covers."""
    source, target = (list(pairwise(_compute_boundaries(segments))) for segments in (parts, words))
    return tuple(project_spans(spans, source, target).values())


def project_spans(spans: Iterable[Span], source: Offsets, target: Offsets) -> dict[int, Span]:
    """Re-index `spans` from the `source` words of a text to the `target` words that they overlap.

    Returns:
        The projected spans, keyed by their index in `spans`. A word belongs to the first span that overlaps it, and a
        span with no word is omitted.
    """
    projected_spans, previous_end = {}, 0
    for index, (label, start, end) in enumerate(spans):
        word_start = max(previous_end, find_word_index(target, source[start][0]))
        word_end = bisect_left(target, source[end - 1][1], key=itemgetter(0))
        if word_start < word_end:
            projected_spans[index], previous_end = Span(label, word_start, word_end), word_end
    return projected_spans


def find_word_index(offsets: Offsets, character_offset: int) -> int:
    """Return the index of the first word that ends after `character_offset`."""
    return bisect_right(offsets, character_offset, key=itemgetter(1))


def _compute_boundaries(parts: Sequence[str]) -> list[int]:
    return list(accumulate([len("".join(part.split())) for part in parts], initial=0))

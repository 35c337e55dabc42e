"""Slot projection onto words that have no alignment: a paraphrase, an ASR transcript or a custom kind's output."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from rapidfuzz.distance import Indel, Levenshtein

from axolotl_ppcl.data import Example, Span
from axolotl_ppcl.data.words import Words, get_word_ids

from .edits import lowercase_words
from .twin import Twin

# For each source word, the span that contains it, if any.
type _WordSpans = Sequence[Span | None]

_MIN_SIMILARITY = 0.4


def project_slots(source: Example, words: Words, min_similarity: float = _MIN_SIMILARITY) -> Twin:
    """Align `words` to `source`, and project the slot spans through that alignment.

    Args:
        source: The labelled example.
        words: The twin's words, as `split_words` returns them.
        min_similarity: The character similarity that changed words need to be aligned if they cross a slot boundary.

    Returns:
        The twin. If any slot cannot be projected, it has no spans and `slots_known` is False.
    """
    retokenized = source.retokenize_words()
    if words == retokenized.words:
        return Twin(source, tuple(range(len(source.words))))
    source_words, target_words = lowercase_words(retokenized.words), lowercase_words(words)
    word_spans: list[Span | None] = [None] * len(source_words)
    for span in retokenized.spans:
        word_spans[span.start : span.end] = [span] * (span.end - span.start)

    alignment = _align_words(source_words, target_words, word_spans, min_similarity)
    for span in retokenized.spans:
        _realign_moved_span(span, source_words, target_words, alignment, word_spans)
    spans = _map_spans(retokenized.spans, alignment, word_spans) if source.slots_known else None
    word_ids = get_word_ids(source.words)
    return Twin(
        replace(source, words=words, spans=spans or (), slots_known=spans is not None),
        tuple(None if index is None else word_ids[index] for index in alignment),
    )


def _align_words(
    source_words: Words, target_words: Words, word_spans: _WordSpans, min_similarity: float
) -> list[int | None]:
    """Return a monotonic alignment, from the word-level Levenshtein edit script."""
    alignment: list[int | None] = []
    for is_equal, group in groupby(Levenshtein.opcodes(source_words, target_words), key=lambda op: op.tag == "equal"):
        opcodes = list(group)
        start, end = opcodes[0].src_start, opcodes[-1].src_end
        old_words, new_words = source_words[start:end], target_words[opcodes[0].dest_start : opcodes[-1].dest_end]
        has_equal_length = len(old_words) == len(new_words)
        is_single_segment = len(set(word_spans[start:end])) == 1
        if is_equal or (has_equal_length and is_single_segment):
            alignment += range(start, end)
        elif not old_words or not new_words:
            alignment += [None] * len(new_words)
        elif is_single_segment:
            alignment += [min(start + offset, end - 1) for offset in range(len(new_words))]
        elif (similarity := Indel.normalized_similarity(" ".join(old_words), " ".join(new_words))) < min_similarity:
            alignment += [None] * len(new_words)
        elif has_equal_length and (similarity < _MIN_SIMILARITY or _is_positional_match(old_words, new_words)):
            alignment += range(start, end)
        else:
            offsets = _align_by_characters(old_words, new_words, word_spans[start:end])
            alignment += [None if offset is None else start + offset for offset in offsets]
    return alignment


def _is_positional_match(old_words: Words, new_words: Words) -> bool:
    """Whether each new word is most similar to the old word at the same index, so that no word has shifted."""
    similarity = Indel.normalized_similarity
    return all(
        similarity(new_word, old_word) >= max(similarity(new_word, other) for other in old_words)
        for old_word, new_word in zip(old_words, new_words, strict=True)
    )


def _align_by_characters(old_words: Words, new_words: Words, word_spans: _WordSpans) -> Iterator[int | None]:
    """For each new word, yield the index of the old word that most of its characters align to."""
    old_word_ids, new_word_ids = (
        [index for index, word in enumerate(words) for _ in word] for words in (old_words, new_words)
    )
    overlap_scores = [Counter[int]() for _ in new_words]
    opcodes = Levenshtein.opcodes("".join(old_words), "".join(new_words)).as_list()
    for operation, old_start, old_end, new_start, new_end in opcodes:
        if operation in ("equal", "replace"):
            for old_id, new_id in zip(old_word_ids[old_start:old_end], new_word_ids[new_start:new_end], strict=True):
                overlap_scores[new_id][old_id] += 2 if operation == "equal" else 1
    for scores in overlap_scores:
        merged_spans = {word_spans[index] for index, score in scores.items() if score > len(old_words[index])}
        # A word that merges most of two words across a slot boundary has no correct tag.
        yield scores.most_common(1)[0][0] if scores and len(merged_spans) < 2 else None


def _realign_moved_span(
    span: Span, source_words: Words, target_words: Words, alignment: list[int | None], word_spans: _WordSpans
) -> None:
    """Update `alignment` in place if the value of `span` has moved, which a monotonic alignment cannot express."""
    value, span_indices = source_words[span.start : span.end], range(span.start, span.end)
    aligned_indices = _find_aligned_indices(span, alignment)
    aligned_words = tuple(target_words[index] for index in aligned_indices)
    if aligned_words == value and aligned_indices[-1] - aligned_indices[0] < len(value):
        return

    def is_available(target_index: int) -> bool:
        source_index = alignment[target_index]
        return (
            source_index is None
            or source_index in span_indices
            or source_words[source_index] != target_words[target_index]
            or (len(value) > 1 and not word_spans[source_index])
        )

    occurrences = _find_occurrences(value, target_words)
    starts = [start for start in occurrences if all(map(is_available, range(start, start + len(value))))]
    # If the target has fewer occurrences than the source, the remaining one may be an occurrence outside this span.
    if len(starts) == 1 and len(occurrences) >= len(_find_occurrences(value, source_words)):
        for index in aligned_indices:
            alignment[index] = None
        alignment[starts[0] : starts[0] + len(value)] = span_indices


def _map_spans(
    spans: Sequence[Span], alignment: Sequence[int | None], word_spans: _WordSpans
) -> tuple[Span, ...] | None:
    """Return the spans in target indices, or None if one is deleted or split by a source word outside it."""
    target_spans = []
    for span in spans:
        if not (indices := _find_aligned_indices(span, alignment)):
            return None
        if any(index is not None and word_spans[index] != span for index in alignment[indices[0] : indices[-1]]):
            return None
        target_spans.append(Span(span.label, indices[0], indices[-1] + 1))
    return tuple(sorted(target_spans, key=lambda span: span.start))


def _find_aligned_indices(span: Span, alignment: Sequence[int | None]) -> list[int]:
    span_indices = range(span.start, span.end)
    return [target_index for target_index, source_index in enumerate(alignment) if source_index in span_indices]


def _find_occurrences(value: Words, words: Words) -> list[int]:
    return [
        start for start, word in enumerate(words) if word == value[0] and words[start : start + len(value)] == value
    ]

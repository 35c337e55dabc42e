"""Conversions between slot spans and per-word tags."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from axolotl_ppcl.utils.errors import PPCLError

OUTSIDE = "O"


class Span(NamedTuple):
    """A slot that covers `words[start:end]`."""

    label: str
    start: int
    end: int


def decode_bio_tags(tags: Sequence[str]) -> tuple[Span, ...]:
    """Return the spans of BIO tags. As in seqeval and conlleval, an `I-` tag that continues no span starts one."""
    spans: list[Span] = []
    for index, tag in enumerate(map(str.strip, tags)):
        if tag == OUTSIDE:
            continue
        prefix, label = tag[:2], tag[2:]
        if prefix not in ("B-", "I-") or not label:
            raise PPCLError(f"tag {index + 1} is {tag!r}. Write O, B-<slot> or I-<slot>.")
        if prefix == "I-" and spans and spans[-1].label == label and spans[-1].end == index:
            spans[-1] = Span(label, spans[-1].start, index + 1)
        else:
            spans.append(Span(label, index, index + 1))
    return tuple(spans)


def encode_bio_tags(spans: Iterable[Span], word_count: int) -> list[str]:
    """Return one BIO tag per word."""
    tags = [OUTSIDE] * word_count
    for label, start, end in spans:
        tags[start:end] = [f"B-{label}", *[f"I-{label}"] * (end - start - 1)]
    return tags


def decode_bare_labels(labels: Iterable[str | None]) -> tuple[Span, ...]:
    """Return one span per run of equal labels, so adjacent slots of one type merge. None is outside any slot."""
    spans, start = [], 0
    for label, run in groupby(labels):
        end = start + len(list(run))
        if label is not None:
            spans.append(Span(label, start, end))
        start = end
    return tuple(spans)


def encode_bare_labels(spans: Iterable[Span], word_count: int) -> list[str | None]:
    """Return the slot label of each word, or None outside any slot."""
    return [None if tag == OUTSIDE else tag[2:] for tag in encode_bio_tags(spans, word_count)]

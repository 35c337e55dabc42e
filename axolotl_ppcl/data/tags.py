"""Converting per-word tags to BIO from BILOU, BIOES or bare labels."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

from axolotl_ppcl.utils.errors import PPCLError

from .spans import OUTSIDE, decode_bare_labels, encode_bio_tags

type TagConverter = Callable[[Sequence[str]], Sequence[str]]

_PREFIXED_TAG = re.compile("[BILUES]-.")
# Matches more than is valid, so that `B_time` and a lone `B` are rejected instead of read as bare labels.
_LOOSE_PREFIX = re.compile("[BI](?:[-_:]|$)", re.IGNORECASE)
_LOWER_CASE_PREFIX = re.compile("^[bilues]-")
_SUFFIXED_TAG = re.compile("(.+)[-_]([BILUES])", re.IGNORECASE)
_TAG_IN_CELL = re.compile(r"""[^\s,'"\[\]]+""")
_AFFIXED_TAG = re.compile(r"[BILUES]-[^\W\d].*|[bi]-[^\W\d].+|[^\W\d].+-[BI]")
# The first of these that a file uses means "no slot". `Other` is a slot's name wherever there is an `O`.
_OUTSIDE_NAMES = (OUTSIDE, "o", "NoLabel", "Other", "other", "_", "-")


def is_bio_tag(text: str) -> bool:
    return text == OUTSIDE or bool(_PREFIXED_TAG.match(text))


def is_tag_sequence(cell: str) -> bool:
    """Return whether a cell of an unrecognised column contains one tag per word."""
    if "-" not in cell and "O" not in cell and not cell.startswith(("o", "['o", '["o')):
        return False
    tags = _TAG_IN_CELL.findall(cell)
    if all(tag in ("O", "o") or _AFFIXED_TAG.fullmatch(tag) for tag in tags):
        return True
    # Bare labels are indistinguishable from words, but prose does not have two consecutive Os.
    return ("O", "O") in pairwise(tags)


def create_bio_converter(vocabulary: Collection[str]) -> TagConverter:
    """Infer the tagging scheme from all of a data set's tags, since one row may be valid in several schemes."""
    spellings = _normalize_spellings(vocabulary)
    convert = _choose_converter(set(spellings.values()))
    if all(tag == spelling for tag, spelling in spellings.items()):
        return convert
    return lambda tags: convert([spellings.get(tag, tag) for tag in tags])


def _normalize_spellings(vocabulary: Collection[str]) -> dict[str, str]:
    """Map `o` to `O`, and `b-city` and `city-B` to `B-city`, in data that uses those schemes."""
    slot_tags = set(vocabulary) - set(_OUTSIDE_NAMES)
    spellings = {tag: OUTSIDE if tag == "o" else tag for tag in vocabulary}
    if any(map(_LOOSE_PREFIX.match, slot_tags)):
        return spellings | {tag: tag[0].upper() + tag[1:] for tag in filter(_LOWER_CASE_PREFIX.match, slot_tags)}
    prefixed_spellings = {
        match[0]: f"{match[2].upper()}-{match[1]}" for match in map(_SUFFIXED_TAG.fullmatch, slot_tags) if match
    }
    # A bare label may end as `plan_B` does, but then it has no `plan_I` beside it.
    candidates = set(prefixed_spellings.values())
    has_pair = any(tag[0] in "IEL" and f"B{tag[1:]}" in candidates for tag in candidates)
    is_suffixed = has_pair or all(tag.endswith(("-B", "-I", "-S", "-U")) for tag in slot_tags)
    return spellings | prefixed_spellings if is_suffixed else spellings


def _choose_converter(vocabulary: Collection[str]) -> TagConverter:
    outside_tag = next((name for name in _OUTSIDE_NAMES if name in vocabulary), None)
    slot_tags = set(vocabulary) - {outside_tag}

    def convert_prefixed_tags(tags: Sequence[str]) -> list[str]:
        bio_tags, is_span_closed = [], True
        for tag in tags:
            prefix = tag[:2]
            if prefix in ("B-", "I-", "L-", "E-", "U-", "S-"):
                bio_tags.append(("I-" if prefix in ("I-", "L-", "E-") and not is_span_closed else "B-") + tag[2:])
            else:
                bio_tags.append(OUTSIDE if tag == outside_tag else tag)
            is_span_closed = prefix not in ("B-", "I-")
        return bio_tags

    def convert_bare_labels(tags: Sequence[str]) -> list[str]:
        if outside_tag is None:
            raise PPCLError("no word in this data is tagged O. Use that tag for words outside any slot.")
        return encode_bio_tags(decode_bare_labels(None if tag == outside_tag else tag for tag in tags), len(tags))

    if outside_tag == OUTSIDE and all(tag.startswith(("B-", "I-")) for tag in slot_tags):
        return lambda tags: tags
    is_prefixed = any(map(_LOOSE_PREFIX.match, slot_tags)) or all(map(_PREFIXED_TAG.match, slot_tags))
    return convert_prefixed_tags if is_prefixed else convert_bare_labels

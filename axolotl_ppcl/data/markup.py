"""Distinguishing slot markup in an utterance from literal brackets and braces."""

import re
from collections import defaultdict
from collections.abc import Iterable

from axolotl_ppcl.utils.errors import PPCLError

from .annotation import AnnotatedText, find_slot_labels, parse_annotation

TOP_PARSE = re.compile(r"\[(?:IN|SL):\w+\s")
_HTML_ELEMENT = r"(?:[abipqsu]|h\d|t[dhr]|[ou]l|li|em|strong|span|div|code|pre|font|su[bp]|small|html|body)[\s>]"
XML_SLOT = re.compile(rf"<(?!(?i:{_HTML_ELEMENT}))([^\W\d][\w.:-]*+)[^<>]*>[^<>]*</\1>")

_MARKUP_CHARACTER = re.compile(r"[\[{<@]")
_UNSUPPORTED_MARKUP = {
    "is JSON, not an utterance": re.compile(r"""^\s*(?:\[\s*)?\{\s*["'][^"']*["']\s*:.*"""),
    "is a TOP parse, which is not supported": TOP_PARSE,
    "marks a slot with XML tags, which is not supported": XML_SLOT,
    "is a template's placeholder, and templates are not expanded": re.compile(
        r"\{\s*@?[^\W\d][\w .:|=-]{0,80}\}|[@~]\[\w+\]|(?<!\S)@(?:sys[.-][\w-]+|[\w-]+:\w+)"
    ),
    "has a space or a full-width bracket in its slot markup": re.compile(
        r"\[[^\[\]]+\](?:\s+\(|\s*\uff08)[^\W\d][\w.:#/-]*[)\uff09]|\[[^\[\]]+\]\s*[{\uff5b]\s*\W?entity"
    ),
}
# `[time: five]` may be a slot, and `[ref: 12345]` literal text.
_COMPACT_SLOT = re.compile(r"\[\s*(?P<label>[^\W\d][\w.-]*):(?!//)(?P<words>[^\[\]]+)\]")
# A label with this many distinct values may be a slot label, whatever its letter case.
_MIN_DISTINCT_VALUES = 3
_KEEP_TEXT_ADVICE = "If it is part of the utterance, pass --column annotated= or `columns: {annotated: ''}`."


class MarkupReader:
    """Reads slots from a data set's `text` column. With `is_strict`, markup that would become words is rejected."""

    def __init__(self, texts: Iterable[object], is_strict: bool) -> None:
        self.is_strict = is_strict
        bracketed_texts = [text for text in texts if isinstance(text, str) and "[" in text]
        self.compact_values = defaultdict[str, set[str]](set)
        for text in bracketed_texts:
            for match in _COMPACT_SLOT.finditer(text):
                self.compact_values[match["label"]].add(match["words"])
        # `slot_labels` is only used for compact slots, which contain a colon.
        has_colons = any(":" in text for text in bracketed_texts)
        self.slot_labels = (
            {label for text in bracketed_texts for label in find_slot_labels(text)} if has_colons else set()
        )

    def read_text(self, text: str) -> AnnotatedText:
        """Parse the slot annotations of `text`."""
        return self.check_markup(parse_annotation(text, compact_labels=self.slot_labels))

    def check_markup(self, annotated_text: AnnotatedText) -> AnnotatedText:
        """Return `annotated_text`. With `is_strict`, raise `PPCLError` if unparsed markup remains in it."""
        for part in filter(_MARKUP_CHARACTER.search, annotated_text.parts if self.is_strict else ()):
            for cause, pattern in _UNSUPPORTED_MARKUP.items():
                if match := pattern.search(part):
                    raise PPCLError(f"{match[0]!r:.80} {cause}. Write each slot as [words](slot). {_KEEP_TEXT_ADVICE}")
            for match in _COMPACT_SLOT.finditer(part) if self.compact_values else ():
                label, words = match.groups()
                is_repeated = len(self.compact_values.get(label, ())) >= _MIN_DISTINCT_VALUES
                if is_repeated or (label.islower() and any(map(str.isalpha, words))):
                    raise PPCLError(
                        f"{match[0]!r:.80} may be a slot or words. If it is a slot, write it as [slot : words], "
                        f"or select this column with --column annotated=NAME. {_KEEP_TEXT_ADVICE}"
                    )
        return annotated_text

"""Building examples from normalized rows."""

from collections.abc import Sequence
from contextlib import suppress

from axolotl_ppcl.utils.errors import PPCLError

from .annotation import AnnotatedText, parse_annotation
from .columns import describe_missing_column
from .example import Example, parse_tagged_words
from .fields import Fields, Row, check_name, get_optional_string, get_string_list
from .intents import read_intent
from .markup import MarkupReader
from .offsets import is_structured, read_structured_slots
from .spans import Span
from .tags import create_bio_converter
from .words import Words, align_spans, check_length, split_at_spaces, split_words


class ExampleBuilder:
    """Converts rows to examples. It infers the tagging scheme and the markup style from all of `rows`."""

    def __init__(self, rows: Sequence[Row], check_markup: bool = True) -> None:
        vocabulary = set[str]()
        for row in rows:
            # An invalid value is reported when its row is built.
            with suppress(PPCLError):
                if not is_structured(row.fields.get("tags")) and (tags := get_string_list(row.fields, "tags")):
                    vocabulary.update(tags)
        self.has_tags = bool(vocabulary)
        self.convert_to_bio = create_bio_converter(set(map(str.strip, vocabulary)))
        self.markup_reader = MarkupReader((row.fields.get("text") for row in rows), check_markup)

    def build_example(self, row: Row) -> Example:
        """Convert a normalized row. Raise `PPCLError` if it is invalid."""
        fields = row.fields
        source_id = get_optional_string(fields, "source_id")
        slots_known = source_id is None or fields.get("tags", ()) is not None
        words, spans = self.read_utterance(fields) if slots_known else (read_untagged_words(fields), ())
        if not words and slots_known:
            raise PPCLError("the utterance is empty. Fill it in or remove the row.")
        intent = read_intent(fields)
        if "intent" not in fields:
            raise PPCLError(describe_missing_column("intent", fields["columns"]))
        if intent is None:
            raise PPCLError("the intent is empty. Fill it in or remove the row.")
        example = Example(
            id=get_optional_string(fields, "id") or fields["position"],
            words=words,
            spans=spans,
            intent=intent,
            domain=get_optional_string(fields, "domain"),
            split=fields["split"],
            locale=get_optional_string(fields, "locale"),
            source_id=source_id,
            perturbation=get_optional_string(fields, "perturbation"),
            slots_known=slots_known,
            origin=row.origin,
            extras=fields.get("extras"),
        )
        _check_names(example)
        return example

    def read_utterance(self, fields: Fields) -> tuple[Words, tuple[Span, ...]]:
        """Return the words and slot spans of a normalized row, in whichever form it annotates them."""
        if isinstance(fields.get("text"), AnnotatedText):
            return self.markup_reader.check_markup(fields["text"]).to_words_and_spans()
        text, annotated = get_optional_string(fields, "text"), fields.get("annotated")
        if is_structured(fields.get("tags")) and (text or not annotated):
            if text is None and fields.get("words"):
                raise PPCLError("slots by offset or value need the row's `text`. Add it, or provide one tag per word.")
            return read_structured_slots(str(fields["text"]) if text else "", fields["tags"]).to_words_and_spans()
        words = get_string_list(fields, "words")
        if (words is None or not fields.get("tags")) and (annotated := get_optional_string(fields, "annotated")):
            annotated_text = parse_annotation(annotated)
            if words is None or annotated_text.spans:
                return _align_annotation(self.markup_reader.check_markup(annotated_text), text)
        if tags := get_string_list(fields, "tags"):
            return parse_tagged_words(
                words or _split_to_length(text or "", len(tags)), self.convert_to_bio(list(map(str.strip, tags)))
            )
        if self.has_tags and (words or text):
            raise PPCLError("this row has no tags, but others do. Write O for each word outside a slot.")
        if words:
            return parse_tagged_words(words, ["O"] * len(words))
        return self.markup_reader.read_text(text or "").to_words_and_spans()


def read_untagged_words(fields: Fields) -> Words:
    """Return the words of a normalized row, without any slot markup."""
    words = get_string_list(fields, "words")
    if words is None:
        text = get_optional_string(fields, "text") or get_optional_string(fields, "annotated") or ""
        return split_words(check_length("".join(parse_annotation(text, compact_labels=()).parts)))
    return split_at_spaces(check_length(" ".join(words)))


def _align_annotation(annotated_text: AnnotatedText, text: str | None) -> tuple[Words, tuple[Span, ...]]:
    if text is None:
        return annotated_text.to_words_and_spans()
    # White space is ignored: in Chinese, MASSIVE's annotation has spaces that the utterance lacks.
    if "".join("".join(annotated_text.parts).split()) != "".join(check_length(text).split()):
        raise PPCLError(f"the annotation does not match the utterance {text!r:.80}. Make the two agree.")
    # This layout is MASSIVE's, whose published scores are computed on space-separated words.
    with suppress(PPCLError):
        return (words := split_at_spaces(text)), align_spans(words, annotated_text.parts, annotated_text.spans)
    return (words := split_words(text)), align_spans(words, annotated_text.parts, annotated_text.spans)


def _split_to_length(text: str, tag_count: int) -> Sequence[str]:
    """Split `text` into `tag_count` words if possible. Tags may also count CJK characters and punctuation as words."""
    for splitter in (str.split, split_at_spaces, split_words):
        if len(words := splitter(check_length(text))) == tag_count:
            return words
    return text.split()


def _check_names(example: Example) -> None:
    for key in ("id", "intent", "domain", "split", "locale", "source_id", "perturbation"):
        if name := getattr(example, key):
            check_name(key, name)
    for span in example.spans:
        check_name("slot name", span.label)

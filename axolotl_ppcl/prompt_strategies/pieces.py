"""The pieces that a response consists of, and the mapping between choices and an example's labels."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from axolotl_ppcl.data import Example, Prediction
from axolotl_ppcl.data.spans import OUTSIDE, decode_bare_labels, decode_bio_tags, encode_bare_labels


class Text(NamedTuple):
    """Constant text. `word_index` is the index of the utterance's word that it belongs to, if any."""

    text: str
    word_index: int | None = None


class Word(NamedTuple):
    """A copy of the utterance's word at `word_index`, with any leading space."""

    text: str
    word_index: int


class Choice(NamedTuple):
    """A decision of the model. `options` maps each valid value to its text.

    The value depends on `field`:
        intent, domain: The label.
        tag: The BIO tag of the word at `word_index`.
        slot: The slot label of the word at `word_index`, or None.
        next_slot: The index of the first word after `word_index` that is in a slot, or None.
    """

    field: Literal["intent", "domain", "tag", "slot", "next_slot"]
    options: Mapping[Any, str]
    word_index: int | None = None
    # The options that parsing accepts in unconstrained output, if they are a superset of `options`.
    parse_options: Mapping[Any, str] | None = None


type Piece = Text | Word | Choice
# A generator that yields a response's pieces in order, and is sent the value of each `Choice`.
type Script = Generator[Piece, Any, None]


class ScriptRunner:
    """Iterates over a script. After each `Choice`, the caller must call `set_choice`."""

    def __init__(self, script: Script) -> None:
        self._script = script
        # Keyed by `field` and `word_index`.
        self._values: dict[tuple[str, int | None], Any] = {}
        self._pending_value: Any = None

    def __iter__(self) -> Iterator[Piece]:
        return self

    def __next__(self) -> Piece:
        value, self._pending_value = self._pending_value, None
        return self._script.send(value)

    def set_choice(self, choice: Choice, value: Any) -> None:
        self._pending_value = self._values[choice.field, choice.word_index] = value

    def to_prediction(self, words: Sequence[str]) -> Prediction:
        values, word_indices = self._values, range(len(words))
        spans = decode_bio_tags([values.get(("tag", index), OUTSIDE) for index in word_indices])
        spans = spans or decode_bare_labels(values.get(("slot", index)) for index in word_indices)
        return Prediction(tuple(words), spans, values["intent", None], values.get(("domain", None)))


class GoldChoices:
    """Maps each `Choice` to its correct value for one example."""

    def __init__(self, example: Example) -> None:
        self._example = example
        self._tags = example.tags
        self._slots = encode_bare_labels(example.spans, len(example.words))

    def __getitem__(self, choice: Choice) -> Any:
        match choice.field, choice.word_index:
            case "intent", _:
                return self._example.intent
            case "domain", _:
                return self._example.domain
            case "tag", int(word_index):
                return self._tags[word_index]
            case "slot", int(word_index):
                return self._slots[word_index]
            case "next_slot", word_index:
                next_indices = range(0 if word_index is None else word_index + 1, len(self._slots))
                return next((index for index in next_indices if self._slots[index] is not None), None)
        raise ValueError(f"A Choice with field={choice.field!r} needs a word_index, got {choice.word_index!r}.")

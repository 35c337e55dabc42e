"""The base class of prompt formats, which derives rendering and parsing from a format's `response` script."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import ClassVar
from urllib.parse import quote

from axolotl_ppcl.data import Example, Prediction, Span
from axolotl_ppcl.utils.errors import PPCLError

from .chat import ChatFrame
from .model_format import ModelFormat, describe_unknown_label
from .pieces import Choice, GoldChoices, Piece, Script, ScriptRunner, Text, Word

_NEEDS_ESCAPE = re.compile(r"[\s%‹›]")


@dataclass(frozen=True)
class PromptFormat(ModelFormat, ABC):
    """A prompt format with its label set. Subclasses implement `prompt`, `response` and `markers`.

    Training targets, the alignment for JS, constrained decoding and parsing are all derived from `response`.
    """

    # Whether each label and sentinel is one added token, instead of ordinary text.
    label_tokens: bool
    # The number of sentinels that have a token. Sentinels at higher word indices are rendered as text.
    sentinel_count: int = 0
    # For an instruction-tuned model: the prompt is the user's message, and the response is the assistant's.
    chat: ChatFrame | None = None

    label_tokens_by_default: ClassVar[bool] = False

    @abstractmethod
    def prompt(self, words: Sequence[str]) -> str:
        """Return the model's input text for `words`."""

    @abstractmethod
    def response(self, words: Sequence[str]) -> Script:
        """Yield the pieces of the response to `words`. Each `yield` of a `Choice` evaluates to the selected value."""

    @abstractmethod
    def markers(self) -> Iterable[tuple[str, str]]:
        """Return each (kind, name) that this format passes to `spell`, other than intents and domains."""

    def render_restatement(self, words: Sequence[str], spans: Sequence[Span]) -> Iterable[Text | Word]:
        """Return the pieces that follow `response`. They are training targets, but do not affect the prediction."""
        return ()

    def spell(self, kind: str, name: str, space: str = " ") -> str:
        """Return a label's text: its label token, or else `space` and its name. Whitespace in `name` is escaped."""
        escaped_name = _NEEDS_ESCAPE.sub(lambda match: quote(match[0]), name)
        return f"‹{kind}:{escaped_name}›" if self.label_tokens else space + escaped_name

    @cached_property
    def intent(self) -> Choice:
        return Choice("intent", {name: self.spell("intent", name) for name in self.labels.intents})

    @cached_property
    def domain(self) -> Choice:
        return Choice("domain", {name: self.spell("domain", name) for name in self.labels.domains})

    @cached_property
    def added_tokens(self) -> dict[str, str]:
        """The tokens to add to the tokenizer, each mapped to the name of its label or sentinel."""
        if not self.label_tokens:
            return {}
        markers = [
            *(("intent", name) for name in self.labels.intents),
            *(("domain", name) for name in self.labels.domains),
            *self.markers(),
        ]
        return {self.spell(kind, name): name for kind, name in markers}

    def render_response(self, example: Example) -> list[tuple[Piece, str]]:
        """Return each piece of the target response to `example`, with its text."""
        gold_choices = GoldChoices(example)
        runner = ScriptRunner(self.response(example.words))
        pieces: list[tuple[Piece, str]] = []
        for piece in runner:
            if isinstance(piece, Choice):
                value = gold_choices[piece]
                if value not in piece.options:
                    raise PPCLError(f"{example.location}: {describe_unknown_label(piece.field, value)}")
                runner.set_choice(piece, value)
                pieces.append((piece, piece.options[value]))
            else:
                pieces.append((piece, piece.text))
        return pieces + [(piece, piece.text) for piece in self.render_restatement(example.words, example.spans)]

    def parse_response(self, words: Sequence[str], output: str) -> Prediction | None:
        """Parse unconstrained `output`. Return None if it does not match the format.

        Whitespace between pieces is ignored, because tokenizers differ in the spaces that they put around added tokens.
        """
        runner = ScriptRunner(self.response(words))
        remainder = output.lstrip()
        for piece in runner:
            options = (piece.parse_options or piece.options) if isinstance(piece, Choice) else {None: piece.text}
            matches = {text.strip(): value for value, text in options.items() if remainder.startswith(text.strip())}
            if not matches:
                return None
            longest_match = max(matches, key=len)
            remainder = remainder.removeprefix(longest_match).lstrip()
            if isinstance(piece, Choice):
                runner.set_choice(piece, matches[longest_match])
        prediction = runner.to_prediction(words)
        has_restatement = any(self.render_restatement(words, prediction.spans))
        return prediction if bool(remainder) == has_restatement else None


def import_format_class(name: str) -> type[ModelFormat]:
    """Import the module `name`, which is a recipe's `type:`, and return its `Format` class."""
    try:
        format_class = getattr(import_module(name), "Format", None)
        cause = "it defines no `Format` class"
    except (ImportError, TypeError, ValueError) as error:
        format_class, cause = None, str(error)
    if not (isinstance(format_class, type) and issubclass(format_class, ModelFormat)):
        raise PPCLError(
            f"{name!r} is not a PPCL strategy ({cause}). Name a module such as {__package__}.echo; "
            "for a custom strategy, put its directory on PYTHONPATH."
        )
    return format_class

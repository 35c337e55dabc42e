"""The argument of every kind's `create_perturbation`."""

from collections.abc import Sequence
from dataclasses import dataclass

from axolotl_ppcl.data import Example, Labels
from axolotl_ppcl.data.labels import split_label_words
from axolotl_ppcl.data.slot_lexicon import EMPTY_LEXICON, SlotLexicon
from axolotl_ppcl.perturb.config import PerturbationConfig


@dataclass(frozen=True)
class KindContext:
    """A step's config and the data that it will perturb.

    Attributes:
        config: The config of a single step, not of a chain.
        corpus: Examples to perturb, whose words may appear in the twins of other examples.
        held_out: Further examples to perturb, whose words must not.
        slot_lexicon: The slot values that the data lists besides its examples.
    """

    config: PerturbationConfig
    corpus: Sequence[Example]
    held_out: Sequence[Example]
    slot_lexicon: SlotLexicon = EMPTY_LEXICON

    @property
    def examples(self) -> list[Example]:
        return [*self.corpus, *self.held_out]

    @property
    def label_words(self) -> frozenset[str]:
        """The words of all intent, slot and domain names. Editing one is likely to change an utterance's meaning."""
        labels = Labels.from_examples(self.examples)
        return frozenset(word for label in labels.names for word in split_label_words(label))

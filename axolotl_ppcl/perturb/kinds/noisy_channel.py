"""Errors like those in a user's log of corrections."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import Words, split_at_spaces
from axolotl_ppcl.perturb.corrections import read_corrections
from axolotl_ppcl.perturb.edits import Edit, EditPerturbation, lowercase_words, match_case
from axolotl_ppcl.perturb.lexicons.error_model import ErrorModel
from axolotl_ppcl.utils.errors import PPCLError

from . import is_english
from .context import KindContext

# A twin must differ from its source, and in a log with few errors most samples do not.
_MAX_SAMPLE_COUNT = 20


def create_perturbation(context: KindContext) -> EditPerturbation:
    path = str(context.config.path)
    corrections = read_corrections(path, context.config.reader_options, context.examples)
    pairs = [(lowercase_words(clean), lowercase_words(noisy)) for clean, noisy in corrections]
    if all(clean == noisy for clean, noisy in pairs):
        raise PPCLError(f"{path}: no row's text differs from its clean text, except in case. Add rows with errors.")
    return EditPerturbation(_ErrorProposer(ErrorModel(pairs)), None, "no logged error applies")


@dataclass(frozen=True)
class _ErrorProposer:
    error_model: ErrorModel

    def __call__(self, example: Example, rng: Random) -> list[Edit]:
        samples = (list(self._sample_edits(example, rng)) for _ in range(_MAX_SAMPLE_COUNT))
        return next(filter(None, samples), [])

    def _sample_edits(self, example: Example, rng: Random) -> Iterator[Edit]:
        is_english_example = is_english(example.locale)
        for index, word in enumerate(lowercase_words(example.words)):
            outcome = self.error_model.sample_outcome(word, is_english_example, rng)
            if word not in outcome:
                yield Edit(index, index + 1, _restore_case(outcome, example.words[index]))
                continue
            # As insertions, the other words stay outside the slot of `word`.
            offset = outcome.index(word)
            for insertion_index, new_words in [(index, outcome[:offset]), (index + 1, outcome[offset + 1 :])]:
                if new_words:
                    yield Edit(insertion_index, insertion_index, new_words)


def _restore_case(outcome: Words, source_word: str) -> Words:
    return split_at_spaces(" ".join(match_case(" ".join(outcome), source_word)))

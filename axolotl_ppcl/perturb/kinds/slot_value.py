"""Substitution of a slot's value with another value that the corpus or its lexicon has for the same slot label."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.slot_lexicon import SlotLexicon, list_entities
from axolotl_ppcl.data.words import Words, split_words
from axolotl_ppcl.perturb.config import PerturbationConfig
from axolotl_ppcl.perturb.edits import Edit, apply_edits, sample_edits
from axolotl_ppcl.perturb.twin import Candidate, SampleSeed

from .context import KindContext

# The fraction of values that come from the lexicon if the corpus has values too. A long list would displace them.
_LISTED_FRACTION = 0.5


class SlotValuePerturbation:
    def __init__(self, config: PerturbationConfig, corpus: Sequence[Example], slot_lexicon: SlotLexicon) -> None:
        self.config = config
        value_sets = defaultdict[tuple[str, str], set[Words]](set)
        for example in corpus:
            for label, start, end in example.spans:
                value_sets[self._get_pool_key(example, label)].add(example.words[start:end])
        self.value_pools = {key: sorted(values) for key, values in value_sets.items() if len(values) > 1}
        phrases = slot_lexicon.collect_phrases(corpus)
        self.listed_values = {
            label: [phrase for entity in list_entities(label) for phrase in phrases.get(entity, ())]
            for label in {label for label, _ in value_sets}
        }

    def __call__(self, examples: Sequence[Example], sample_seed: SampleSeed) -> Iterator[Candidate]:
        for example in examples:
            rng = sample_seed.create_rng(example)
            edits = [
                Edit(start, end, value)
                for label, start, end in example.spans
                if (value := self._sample_value(example, label, rng))
            ]
            if edits:
                yield apply_edits(example, sample_edits(edits, self.config.max_words, rng))
            else:
                yield "no slot has another value in the data"

    def _sample_value(self, example: Example, label: str, rng: Random) -> Words | None:
        values, listed_values = self.value_pools.get(self._get_pool_key(example, label)), self.listed_values.get(label)
        if listed_values and (not values or rng.random() < _LISTED_FRACTION):
            return split_words(rng.choice(listed_values))
        return rng.choice(values) if values else None

    def _get_pool_key(self, example: Example, label: str) -> tuple[str, str]:
        return label, "" if self.config.across_intents else example.intent


def create_perturbation(context: KindContext) -> SlotValuePerturbation:
    return SlotValuePerturbation(context.config, context.corpus, context.slot_lexicon)

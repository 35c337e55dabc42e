"""User-supplied twins, such as an ASR log, joined to the clean examples by id or by clean text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.perturb.config import PerturbationConfig
from axolotl_ppcl.perturb.join import join_pairs, warn_of_omissions
from axolotl_ppcl.perturb.twin import Candidate, SampleSeed, Twin

from .context import KindContext


class PairsPerturbation:
    def __init__(self, config: PerturbationConfig, examples: Sequence[Example]) -> None:
        # Keyed by the source's (split, id), then by the twin's words.
        self.twins = defaultdict[tuple[str | None, str], dict[Words, Twin]](dict)
        joined = join_pairs(str(config.path), examples, config.reader_options)
        warn_of_omissions(str(config.path), joined)
        for twin in joined.twins:
            self.twins[twin.example.split, str(twin.example.source_id)][twin.example.words] = twin

    def __call__(self, examples: Sequence[Example], sample_seed: SampleSeed) -> Iterator[Candidate]:
        for example in examples:
            example_twins = self.twins.get((example.split, example.id), {})
            if candidates := sorted(example_twins.keys() - {(), example.words}):
                Random(f"{sample_seed.seed} {example.text}").shuffle(candidates)
                yield example_twins[candidates[(sample_seed.twin_index + sample_seed.attempt) % len(candidates)]]
            elif example_twins:
                yield "its pairs are empty or the same as the row"
            else:
                yield "no pair has the row's id"


def create_perturbation(context: KindContext) -> PairsPerturbation:
    return PairsPerturbation(context.config, context.examples)

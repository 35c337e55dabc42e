"""Twin generation: select a perturbation for each example, then generate, filter and retry candidates."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from random import Random
from typing import Any, NamedTuple

from tqdm import tqdm

from axolotl_ppcl.data import Example
from axolotl_ppcl.data.slot_lexicon import EMPTY_LEXICON, SlotLexicon
from axolotl_ppcl.utils.errors import PPCLError

from .config import PerturbationConfig
from .filters.semantic import SemanticFilter
from .kinds import create_perturbation
from .kinds.custom import CustomPerturbation, import_function
from .stats import PerturbationStats
from .twin import Candidate, Perturbation, SampleSeed, Twin

LOG = logging.getLogger(__name__)

# A config, or any form of one that a recipe accepts.
type PerturbationSpec = PerturbationConfig | str | dict[str, Any]

# Large enough to fill a model's batches. A fixed size keeps memory independent of the number of examples.
_CHUNK_SIZE = 4096


def make_twins(examples: Sequence[Example], *perturbations: PerturbationSpec, seed: int = 0) -> list[Twin | None]:
    """Generate one twin, a perturbed copy with the same labels, for each example.

    Args:
        examples: The examples to perturb.
        *perturbations: Kinds such as `"typo"` or `"filler+typo"`, or mappings with options, as in a recipe.
        seed: The random seed. The twins do not depend on the order of `examples`.

    Returns:
        For each example, its twin, or None if no candidate was generated or passed the filters.
    """
    generator = TwinGenerator(examples, perturbations)
    twins = [next(iter(example_twins), None) for example_twins in generator.generate_twins(examples, seed)]
    for stats in generator.stats:
        LOG.log(logging.WARNING if stats.has_low_yield else logging.INFO, stats)
    return twins


class TwinGenerator:
    """Generates twins from a weighted mixture of perturbations. It is picklable; models are reloaded on demand.

    Args:
        corpus: The examples to perturb, which also supply the values for `slot_value`.
        perturbations: The entries of the mixture.
        held_out: Further examples to perturb, which supply no values to other examples.
        slot_lexicon: Further values for `slot_value`.

    Attributes:
        stats: The cumulative counts of each entry of `perturbations`.
    """

    def __init__(
        self,
        corpus: Sequence[Example],
        perturbations: Sequence[PerturbationSpec],
        held_out: Sequence[Example] = (),
        slot_lexicon: SlotLexicon = EMPTY_LEXICON,
    ) -> None:
        self._chains = [
            _Chain(PerturbationConfig.parse_block(spec, "perturbation"), corpus, held_out, slot_lexicon)
            for spec in perturbations
        ]
        self.stats = [chain.stats for chain in self._chains]
        # Importing runs user code, so it follows all other checks. It is not deferred to the first twin, so that a
        # missing function fails early.
        for chain in self._chains:
            for step in chain.steps:
                if isinstance(step.perturbation, CustomPerturbation):
                    import_function(step.kind)

    def generate_twins(
        self, examples: Sequence[Example], seed: int | str = 0, per_row: int = 1
    ) -> Iterator[list[Twin]]:
        """Yield up to `per_row` twins for each example, which differ from it and from each other.

        Each example must be in `corpus` or `held_out`. Its twins do not depend on the other `examples` of the call.
        """
        # A data loader passes one example at a time. None shows the bar only on a terminal.
        disable = None if len(examples) > 1 else True
        with tqdm(total=len(examples), desc="Generating twins", disable=disable, leave=False, delay=2) as progress:
            for chunk in batched(examples, _CHUNK_SIZE):
                twins: list[list[Twin]] = [[] for _ in chunk]
                for twin_index in range(per_row):
                    self._append_twins(chunk, twins, str(seed), twin_index)
                yield from twins
                progress.update(len(chunk))

    def require_twins(self) -> None:
        """Raise `PPCLError` if no twin has been generated."""
        if not any(stats.generated_count for stats in self.stats):
            causes = "\n".join(map(str, self.stats))
            raise PPCLError(f"ppcl.perturbations: no training row got a twin. Choose other kinds or options.\n{causes}")

    def _append_twins(self, examples: Sequence[Example], twins: list[list[Twin]], seed: str, twin_index: int) -> None:
        """Append at most one twin for each example, from the first chain in its sampled order that succeeds."""
        pending_orders = {
            index: self._sample_chain_order(f"{seed} {twin_index} {example.text}")
            for index, example in enumerate(examples)
        }
        for rank in range(len(self._chains)):
            for chain in self._chains:
                indices = [index for index, order in pending_orders.items() if order[rank] is chain]
                for index, twin in chain.generate_twins(indices, examples, twins, seed, twin_index):
                    twins[index].append(twin)
                    del pending_orders[index]

    def _sample_chain_order(self, seed: str) -> list["_Chain"]:
        if len(self._chains) < 2:
            return self._chains
        rng = Random(seed)
        # With exponential sort keys, a chain's probability of being first is proportional to its weight.
        return sorted(self._chains, key=lambda chain: rng.expovariate(chain.config.weight))


class _Step(NamedTuple):
    kind: str
    perturbation: Perturbation
    semantic_filter: SemanticFilter


class _Chain:
    """One entry of `perturbations`: its kinds in order, each followed by its filter."""

    def __init__(
        self,
        config: PerturbationConfig,
        corpus: Sequence[Example],
        held_out: Sequence[Example],
        slot_lexicon: SlotLexicon,
    ) -> None:
        self.config = config
        self.stats = PerturbationStats(config.kind)
        self.steps = [
            _Step(step.kind, create_perturbation(step, corpus, held_out, slot_lexicon), SemanticFilter(step))
            for step in config.steps
        ]

    def generate_twins(
        self,
        indices: list[int],
        examples: Sequence[Example],
        existing_twins: Sequence[Sequence[Twin]],
        seed: str,
        twin_index: int,
    ) -> Iterator[tuple[int, Twin]]:
        """Yield `(index, twin)` for each of `indices` whose example gets a new twin within `config.attempts`."""
        self.stats.requested_count += len(indices)
        for attempt in range(self.config.attempts):
            sources = [examples[index] for index in indices]
            candidates = self._generate_candidates(sources, SampleSeed(seed, twin_index, attempt))
            failed_indices = []
            for index, candidate in zip(indices, candidates, strict=True):
                if isinstance(candidate, Twin) and _is_duplicate(candidate, existing_twins[index]):
                    candidate = "it repeats another twin"
                if isinstance(candidate, str):
                    self.stats.rejection_counts[candidate] += 1
                    failed_indices.append(index)
                else:
                    self.stats.generated_count += 1
                    self.stats.intent_only_count += not candidate.example.slots_known
                    yield index, self._assign_id(candidate, examples[index], len(existing_twins[index]))
            if not (indices := failed_indices):
                return

    def _generate_candidates(self, sources: Sequence[Example], sample_seed: SampleSeed) -> list[Candidate]:
        candidates: dict[int, Candidate] = {}
        # The input of the next step, for each source that no step has rejected.
        active_examples = dict(enumerate(sources))
        for step_index, (kind, perturbation, semantic_filter) in enumerate(self.steps):
            step_seed = sample_seed._replace(seed=f"{sample_seed.seed} {kind} {step_index}")
            outputs = perturbation(list(active_examples.values()), step_seed)
            perturbed_examples = {}
            for (index, example), output in zip(active_examples.items(), outputs, strict=True):
                if isinstance(output, str):
                    candidates[index] = output
                elif output.example.words in (example.words, sources[index].words):
                    candidates[index] = "it is the same as its source"
                else:
                    previous = candidates.get(index)
                    candidates[index] = previous.compose_alignment(output) if isinstance(previous, Twin) else output
                    perturbed_examples[index] = output.example
            indices = list(perturbed_examples)
            pairs = [(active_examples[index].words, perturbed_examples[index].words) for index in indices]
            for pair_index, reason in semantic_filter.find_rejections(pairs).items():
                candidates[indices[pair_index]] = reason
                del perturbed_examples[indices[pair_index]]
            active_examples = perturbed_examples
        return [candidates[index] for index in range(len(sources))]

    def _assign_id(self, twin: Twin, source: Example, existing_twin_count: int) -> Twin:
        kind = self.config.kind
        twin_id = f"{source.id}:{kind}" + (f":{existing_twin_count + 1}" if existing_twin_count else "")
        return Twin(replace(twin.example, id=twin_id, source_id=source.id, perturbation=kind), twin.alignment)


def _is_duplicate(twin: Twin, existing_twins: Sequence[Twin]) -> bool:
    return any(twin.example.words == other.example.words for other in existing_twins)

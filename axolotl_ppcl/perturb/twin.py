"""The `Twin` type and the interface that every perturbation implements."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from axolotl_ppcl.data import Example

# For each word of a twin, the index of the corresponding source word, or None if it has none.
type Alignment = tuple[int | None, ...]


@dataclass(frozen=True, slots=True)
class Twin:
    """A perturbed copy of an example, and its word alignment to that source example."""

    example: Example
    alignment: Alignment

    def compose_alignment(self, next_twin: "Twin") -> "Twin":
        """Return `next_twin`, a twin of this twin, aligned to this twin's source."""
        alignment = tuple(None if index is None else self.alignment[index] for index in next_twin.alignment)
        return Twin(next_twin.example, alignment)


class SampleSeed(NamedTuple):
    """With an example's text, this determines a candidate, independently of the example's id, index and batch."""

    seed: str
    twin_index: int
    attempt: int

    def __str__(self) -> str:
        # This string seeds the RNG, so a change of format changes every twin.
        return f"{self.seed} {self.twin_index} {self.attempt}"

    def create_rng(self, example: Example) -> Random:
        return Random(f"{self} {example.text}")


# A twin, or the reason why none was generated. Reasons are stored in the `notes` of report.json.
type Candidate = Twin | str
# Returns one candidate for each example. It must be picklable, so that data loader workers can receive it.
type Perturbation = Callable[[Sequence[Example], SampleSeed], Iterable[Candidate]]

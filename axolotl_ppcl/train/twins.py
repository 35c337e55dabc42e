"""Generating a run's twins, and the cache in which `axolotl preprocess` stores them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypedDict

from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.data import Example, Span
from axolotl_ppcl.data.slot_lexicon import EMPTY_LEXICON, SlotLexicon
from axolotl_ppcl.perturb import Twin, TwinGenerator
from axolotl_ppcl.perturb.kinds import collect_fingerprint_inputs
from axolotl_ppcl.perturb.registry import KINDS
from axolotl_ppcl.utils.atomic import write_text
from axolotl_ppcl.utils.hashing import fingerprint_directory, hash_json
from axolotl_ppcl.utils.parsing import load_json
from axolotl_ppcl.utils.text_files import read_text
from axolotl_ppcl.utils.version import __version__

# The twins of each example.
type EpochTwins = list[list[Twin]]


@dataclass(frozen=True)
class RunTwins:
    # One item for each epoch with `fresh_twins`, and otherwise one in all.
    train: list[EpochTwins]
    validation: EpochTwins
    # Each perturbation's statistics on the training examples.
    statistics: list[str]


@dataclass(frozen=True)
class PrecomputedTwins:
    """A `TwinSource` for twins that were generated before training."""

    twins_by_epoch: Sequence[EpochTwins]

    def get_twins(self, epoch: int, example_index: int) -> Sequence[Twin]:
        return self.twins_by_epoch[epoch][example_index]


@dataclass(frozen=True)
class OnDemandTwins:
    """A `TwinSource` that stores no twin. Each is a function of the seed, the epoch and the example."""

    generator: TwinGenerator
    examples: Sequence[Example]
    seed: int
    twins_per_row: int

    def get_twins(self, epoch: int, example_index: int) -> Sequence[Twin]:
        epoch_seed = _format_epoch_seed(self.seed, epoch)
        [twins] = self.generator.generate_twins([self.examples[example_index]], epoch_seed, self.twins_per_row)
        return twins


def can_draw_on_demand(config: PPCLConfig) -> bool:
    """A neural model is too slow for the data loader, and a user's function may be."""
    steps = [step for perturbation in config.perturbations for step in perturbation.steps]
    return not any(step.needs_model or step.kind not in KINDS for step in steps)


def _format_epoch_seed(seed: int, epoch: int) -> str:
    return f"{seed} {epoch}" if epoch else str(seed)


@dataclass(frozen=True)
class TwinSpec:
    """Everything that a run's twins depend on."""

    config: PPCLConfig
    train: list[Example]
    validation: list[Example]
    seed: int
    epoch_count: int = 1
    # The indices into `train` that get twins, for a run shorter than an epoch. None selects all.
    sampled_indices: set[int] | None = None
    slot_lexicon: SlotLexicon = EMPTY_LEXICON

    def create_generator(self) -> TwinGenerator:
        return TwinGenerator(
            self.train, self.config.perturbations, held_out=self.validation, slot_lexicon=self.slot_lexicon
        )

    def generate_twins(self) -> RunTwins:
        """Raise `PPCLError` if there are perturbations but no training example gets a twin."""
        generator = self.create_generator()
        seeds = [_format_epoch_seed(self.seed, epoch) for epoch in range(self.epoch_count)]
        train_twins = [self._generate_epoch(generator, seed) for seed in seeds]
        if self.config.perturbations:
            generator.require_twins()
        notes = list(map(str, generator.stats))
        validation_twins = list(generator.generate_twins(self.validation, self.seed, self.config.twins_per_row))
        return RunTwins(train_twins, validation_twins, notes)

    def load_or_generate_twins(self, cache_directory: Path, should_save: bool) -> RunTwins:
        """Load the twins if `cache_directory` has them. Otherwise generate them, and cache them if `should_save`."""
        if not self.config.perturbations or not (should_save or cache_directory.is_dir()):
            return self.generate_twins()
        path = cache_directory / f"ppcl-twins-{self._compute_cache_key()[:16]}.json"
        if path.exists():
            stored: _StoredRunTwins = load_json(read_text(path))
            train_twins = [_deserialize_epoch(self.train, epoch) for epoch in stored["train"]]
            return RunTwins(train_twins, _deserialize_epoch(self.validation, stored["validation"]), stored["notes"])
        if not should_save:
            return self.generate_twins()
        # The cache key excludes `sampled_indices`, so that the file also serves a longer run or a larger world size.
        twins = replace(self, sampled_indices=None).generate_twins()
        stored = _StoredRunTwins(
            train=list(map(_serialize_epoch, twins.train)),
            validation=_serialize_epoch(twins.validation),
            notes=twins.statistics,
        )
        write_text(path, json.dumps(stored))
        return twins

    def _generate_epoch(self, generator: TwinGenerator, seed: str) -> EpochTwins:
        indices = range(len(self.train)) if self.sampled_indices is None else sorted(self.sampled_indices)
        twins = generator.generate_twins([self.train[index] for index in indices], seed, self.config.twins_per_row)
        twins_by_index = dict(zip(indices, twins, strict=True))
        return [twins_by_index.get(index, []) for index in range(len(self.train))]

    def _compute_cache_key(self) -> str:
        perturbations = self.config.perturbations
        options = [option for perturbation in perturbations for step in perturbation.steps for option in step]
        resource_paths = [Path(value) for key, value in options if value and key.endswith(("_model", "wordnet"))]
        return hash_json(
            [
                [__version__, self.seed, self.epoch_count, self.config.twins_per_row],
                [[example.to_json() for example in examples] for examples in (self.train, self.validation)],
                [perturbation.model_dump() for perturbation in perturbations],
                collect_fingerprint_inputs(perturbations),
                asdict(self.slot_lexicon),
                [fingerprint_directory(path) for path in resource_paths if path.is_dir()],
            ]
        )


class _StoredTwin(TypedDict):
    """A twin's other fields are those of its source example."""

    alignment: Sequence[int | None]
    id: str
    words: Sequence[str]
    spans: list[tuple[str, int, int]]
    source_id: str | None
    perturbation: str | None
    slots_known: bool


class _StoredRunTwins(TypedDict):
    """The cache file. It needs no format version, because its name hashes the package's version."""

    train: list[list[list[_StoredTwin]]]
    validation: list[list[_StoredTwin]]
    notes: list[str]


def _serialize_epoch(epoch_twins: EpochTwins) -> list[list[_StoredTwin]]:
    return [list(map(_serialize_twin, row_twins)) for row_twins in epoch_twins]


def _deserialize_epoch(sources: Sequence[Example], stored_epoch: list[list[_StoredTwin]]) -> EpochTwins:
    return [
        [_deserialize_twin(source, stored) for stored in stored_twins]
        for source, stored_twins in zip(sources, stored_epoch, strict=True)
    ]


def _serialize_twin(twin: Twin) -> _StoredTwin:
    example = twin.example
    return _StoredTwin(
        alignment=twin.alignment,
        id=example.id,
        words=example.words,
        spans=[(span.label, span.start, span.end) for span in example.spans],
        source_id=example.source_id,
        perturbation=example.perturbation,
        slots_known=example.slots_known,
    )


def _deserialize_twin(source: Example, stored: _StoredTwin) -> Twin:
    example = replace(
        source,
        id=stored["id"],
        words=tuple(stored["words"]),
        spans=tuple(Span(*span) for span in stored["spans"]),
        source_id=stored["source_id"],
        perturbation=stored["perturbation"],
        slots_known=stored["slots_known"],
    )
    return Twin(example, tuple(stored["alignment"]))

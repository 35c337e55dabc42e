"""The sets that models are scored on: the clean examples, and named sets of their twins."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from pathlib import Path
from typing import Any

from axolotl_ppcl.data import Example, Prediction
from axolotl_ppcl.data.fingerprint import fingerprint_examples
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.data.splits import normalize_split_name
from axolotl_ppcl.data.training_hashes import hash_utterance
from axolotl_ppcl.data.words import Words
from axolotl_ppcl.inference.protocols import IntentSlotModel
from axolotl_ppcl.modeling.distributed import SINGLE_PROCESS, DistributedContext
from axolotl_ppcl.perturb import PerturbationConfig, TwinGenerator
from axolotl_ppcl.perturb.corrections import hash_corrected_utterances
from axolotl_ppcl.perturb.join import join_pairs
from axolotl_ppcl.perturb.pipeline import PerturbationSpec
from axolotl_ppcl.utils.errors import PPCLError
from axolotl_ppcl.utils.version import __version__

from .breakdown import is_changed
from .keys import CLEAN
from .loading import DataSource
from .output_directory import collect_input_paths
from .schema import StoredPerturbation, TrainedOn
from .trained_noise import classify_noise


class EvaluationSuite:
    """The `clean` examples, with one set of twins for each file in `pairs` and for each of `perturbations`.

    The `out_of_scope` examples come from the same data as `clean`. They get no twins, and are in none of `sets`.

    An example gets no twins if a noise model has learned from its correction: if its `hash_utterance` is in
    `corrected_hashes`, or in the log of a `noisy_channel` among `perturbations`.

    With `seen_hashes`, the models' training utterances, a table's other labelled clean texts become `extra_sources`.
    The caller must then pass them, with their predictions, to the `Report`.
    """

    def __init__(
        self,
        clean: list[Example],
        pairs: Sequence[str | Path],
        perturbations: Sequence[PerturbationSpec],
        seed: int,
        out_of_scope: Sequence[Example] = (),
        *,
        corrected_hashes: frozenset[str] = frozenset(),
        seen_hashes: Container[str] | None = None,
    ) -> None:
        self.seed, self.sets, self.out_of_scope = seed, {CLEAN: clean}, out_of_scope
        # By set of twins: a note on missing or unchanged twins, and the config that generated it.
        self.notes: dict[str, str] = {}
        self.perturbations: dict[str, PerturbationConfig] = {}
        self._kinds: dict[str, set[str]] = {}
        self.pair_paths, self.extra_sources = list(pairs), list[Example]()
        configs = [PerturbationConfig.parse_block(spec, "perturbation") for spec in perturbations]
        self._corrected_hashes = hash_corrected_utterances(configs, clean) | corrected_hashes
        for path in pairs:
            self._add_pairs(path, seen_hashes)
        corrected_ids = self._find_corrected_ids(clean)
        sources = [example for example in clean if example.id not in corrected_ids]
        # Every generator is constructed before any runs, so that an invalid config fails early.
        for config, generator in [(config, TwinGenerator(clean, [config])) for config in configs]:
            twins = [
                twin.example for example_twins in generator.generate_twins(sources, seed) for twin in example_twins
            ]
            notes = [*_describe_corrected_rows(len(clean) - len(sources)), generator.stats[0].rejection_summary]
            self.perturbations[self._add_set(config.kind, twins, {config.kind}, notes)] = config

    @property
    def utterances(self) -> list[Words]:
        return [example.words for examples in (*self.sets.values(), self.out_of_scope) for example in examples]

    def predict_sets(
        self, model: IntentSlotModel, progress_label: str, distributed: DistributedContext = SINGLE_PROCESS
    ) -> dict[str, list[Prediction]]:
        """Return the predictions by set."""
        return self.predict_examples(model, progress_label, distributed)[0]

    def predict_examples(
        self, model: IntentSlotModel, progress_label: str, distributed: DistributedContext = SINGLE_PROCESS
    ) -> tuple[dict[str, list[Prediction]], list[Prediction]]:
        """Return the predictions by set, and those for `out_of_scope`. One call to `model` lets them share batches."""
        predictions = iter(model.answer(self.utterances, progress_label, distributed))
        by_set = {set_name: list(islice(predictions, len(examples))) for set_name, examples in self.sets.items()}
        return by_set, list(predictions)

    def collect_input_paths(self, *sources: DataSource | None) -> tuple[Path, ...]:
        """Return the local paths of `sources` and of this suite's pair files."""
        config_paths = (config.path for config in self.perturbations.values())
        return collect_input_paths([*sources, *self.pair_paths, *config_paths])

    def build_provenance(
        self, data: DataSource, split: str | None, decoding: str, models: Mapping[str, Mapping[str, str]]
    ) -> dict[str, Any]:
        """Return `Report.provenance`. `models` has the `path` and `strategy` of each role."""
        clean = [*self.sets[CLEAN], *self.out_of_scope]
        # Examples that training held out are still marked `train` in the data.
        is_held_out = (
            normalize_split_name(split or "") == "dev" and normalize_split_name(clean[0].split or "train") == "train"
        )
        return {
            "seed": self.seed,
            "decoding": decoding,
            "versions": _get_installed_versions(),
            "data": {
                "source": str(data) if isinstance(data, str | Path) else f"{len(clean):,} examples",
                "split": "dev" if is_held_out else clean[0].split,
                "sha256": fingerprint_examples(clean),
            },
            "perturbations": {
                set_name: StoredPerturbation.model_validate(config).model_dump()
                for set_name, config in self.perturbations.items()
            },
            "notes": {set_name: note for set_name, note in self.notes.items() if note},
            "models": models,
        }

    def classify_sets(
        self, kinds_by_role: Mapping[str, Collection[str] | None]
    ) -> dict[str, dict[str, TrainedOn | None]]:
        """Return `Report.trained_on`, from the kinds that each role was trained with, or None if they are unknown."""
        return {
            set_name: {role: classify_noise(kinds, trained_kinds) for role, trained_kinds in kinds_by_role.items()}
            for set_name, kinds in self._kinds.items()
        }

    def _add_pairs(self, path: str | Path, seen_hashes: Container[str] | None) -> None:
        set_name, clean = self._choose_set_name(Path(path).stem), self.sets[CLEAN]
        extra_id_prefix = None if seen_hashes is None else set_name
        joined = join_pairs(
            str(path), [*clean, *self.out_of_scope], ReaderOptions(encoding=None), extra_id_prefix=extra_id_prefix
        )
        out_of_scope_intents = {example.intent for example in self.out_of_scope}
        extra_sources = [source for source in joined.extra_sources if source.intent not in out_of_scope_intents]
        sources = {example.id: example for example in (*clean, *extra_sources)}
        twins = [twin.example for twin in joined.twins if twin.example.source_id in sources]
        if not twins:
            scope = " that is in scope" if self.out_of_scope else ""
            raise PPCLError(
                f"{path}: no row has the id or the text of a clean row{scope}. Use pairs of the same data and split."
            )
        notes = joined.describe_omissions()
        seen_ids = {source.id for source in extra_sources if hash_utterance(source.text) in (seen_hashes or ())}
        if seen_ids:
            notes.append(f"{len(seen_ids):,} of the file's labelled clean texts are training rows, and are left out.")
        corrected_ids = self._find_corrected_ids(sources[str(twin.source_id)] for twin in twins) - seen_ids
        notes += _describe_corrected_rows(len(corrected_ids))
        excluded_ids = seen_ids | corrected_ids
        if extra_sources := [source for source in extra_sources if source.id not in excluded_ids]:
            notes.append(f"{len(extra_sources):,} clean texts are not in the data, and have the file's own labels.")
        self.extra_sources += extra_sources
        kinds = {str(twin.perturbation) for twin in twins}
        twins = [twin for twin in twins if twin.source_id not in excluded_ids]
        changed_twins = [twin for twin in twins if is_changed(sources[str(twin.source_id)], twin)]
        if twins and not changed_twins:
            notes.append("Every twin has the same text as its clean row, so the PDR shows nothing.")
        self._add_set(set_name, twins, kinds, notes)
        if 0 < len(changed_twins) < len(twins):
            self._add_set(f"{set_name}, changed", changed_twins, kinds, [])

    def _find_corrected_ids(self, examples: Iterable[Example]) -> set[str]:
        return {example.id for example in examples if hash_utterance(example.text) in self._corrected_hashes}

    def _choose_set_name(self, set_name: str) -> str:
        """Append primes until the name is unique."""
        while set_name in self.sets:
            set_name += "'"
        return set_name

    def _add_set(self, set_name: str, twins: list[Example], kinds: set[str], notes: Sequence[str]) -> str:
        """Return the unique name under which `twins` were added."""
        set_name = self._choose_set_name(set_name)
        self.sets[set_name], self._kinds[set_name], self.notes[set_name] = twins, kinds, " ".join(filter(None, notes))
        return set_name


def _describe_corrected_rows(row_count: int) -> list[str]:
    return (
        [f"{row_count:,} rows are left out, because noisy_channel learned from their corrections."] if row_count else []
    )


def _get_installed_versions() -> dict[str, str]:
    versions = {"axolotl-ppcl": __version__}
    for library in ("torch", "transformers", "peft"):
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions

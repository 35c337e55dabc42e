"""The result of an evaluation."""

from collections.abc import Iterable, Set
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar

from axolotl_ppcl.data import Example, Labels, Prediction
from axolotl_ppcl.utils.atomic import write_json_lines, write_text

from .breakdown import Outcome
from .comparison import Comparison
from .keys import BASELINE, CLEAN, MODEL
from .out_of_scope import OutOfScope, describe_unknown_intent
from .output_directory import (
    REPORT_FILES,
    REPORT_HTML,
    REPORT_JSON,
    check_output_directory,
    hash_row_files,
    remove_stale_row_files,
)
from .overlap import Overlap
from .page import render_page
from .schema import StoredReport, TrainedOn
from .scoring import PairedPredictions, Scores, find_source_indices, remove_unscored_slots, score, score_twins
from .table import (
    TableRow,
    build_out_of_scope_notes,
    build_table_notes,
    build_table_rows,
    format_terminal_table,
    insert_unseen_rows,
)
from .trained_noise import describe_trained_noise


@dataclass(frozen=True)
class Report:
    """Examples and predictions, with the scores that follow from them. A role is `model` or `baseline`."""

    # The seed, versions, data hash and settings that reproduce the evaluation, under their keys in `StoredReport`.
    provenance: dict[str, Any]
    # By set: the clean examples first, then each set of twins.
    examples: dict[str, list[Example]]
    # By role, then by set.
    predictions: dict[str, dict[str, list[Prediction]]]
    _: KW_ONLY
    # By role: the clean examples that the model has seen, and the labels that it can predict.
    overlap: dict[str, Overlap] = field(default_factory=dict)
    labels: dict[str, Labels] = field(default_factory=dict)
    # The examples that belong to no intent. They are not in `examples`, and count only in `out_of_scope_scores`.
    out_of_scope: OutOfScope | None = None
    # By set of twins, then by role.
    trained_on: dict[str, dict[str, TrainedOn | None]] = field(default_factory=dict)
    # The sources that a table of pairs labels itself, and their predictions by role. They count only in its PDR.
    extra_sources: list[Example] = field(default_factory=list)
    extra_source_predictions: dict[str, list[Prediction]] = field(default_factory=dict)
    # The files and directories that were read, which `save` must not change.
    input_paths: tuple[Path, ...] = ()

    SCHEMA: ClassVar[type[StoredReport]] = StoredReport
    TEMPLATE_NAME: ClassVar[str] = "eval/page.html"

    @cached_property
    def clean(self) -> dict[str, Scores]:
        """The scores on the clean examples, by role."""
        gold, seed = self.examples[CLEAN], self.provenance["seed"]
        return {role: score(gold, by_set[CLEAN], seed=seed) for role, by_set in self.predictions.items()}

    @cached_property
    def perturbed(self) -> dict[str, dict[str, Scores]]:
        """The scores, PDR and recovery by set of twins, then by role."""
        return {set_name: self._score_twin_set(set_name) for set_name in self.examples if set_name != CLEAN}

    @cached_property
    def comparison(self) -> Comparison | None:
        """The model against the baseline on the clean examples. None without a baseline."""
        if BASELINE not in self.predictions:
            return None
        outcomes = self.get_outcomes(CLEAN), self.get_outcomes(CLEAN, BASELINE)
        return Comparison(*outcomes, self.labels.get(MODEL), self.labels.get(BASELINE), self.provenance["seed"])

    @cached_property
    def out_of_scope_scores(self) -> dict[str, Scores]:
        """The out-of-scope detection scores by role. Empty without `out_of_scope`."""
        if self.out_of_scope is None:
            return {}
        return {
            role: self.out_of_scope.score_model(role, by_set[CLEAN], self.provenance["seed"])
            for role, by_set in self.predictions.items()
        }

    @cached_property
    def unseen(self) -> "Report | None":
        """The report on the examples that no model has seen. None if those are all of the examples, or none."""
        seen_indices = {index for overlap in self.overlap.values() for index in overlap.seen_indices}
        return self.exclude_examples(seen_indices) if 0 < len(seen_indices) < len(self.examples[CLEAN]) else None

    def exclude_examples(self, indices: Set[int]) -> "Report":
        """Return the report without the clean examples at `indices` and without their twins."""
        if not indices:
            return self
        clean = self.examples[CLEAN]
        sources = [*clean, *self.extra_sources]
        masks = {
            set_name: [
                index not in indices
                for index in (range(len(clean)) if set_name == CLEAN else find_source_indices(sources, examples))
            ]
            for set_name, examples in self.examples.items()
        }

        def apply_masks[Item](by_set: dict[str, list[Item]]) -> dict[str, list[Item]]:
            return {set_name: list(compress(items, masks[set_name])) for set_name, items in by_set.items()}

        predictions = {role: apply_masks(by_set) for role, by_set in self.predictions.items()}
        return Report(
            self.provenance,
            apply_masks(self.examples),
            predictions,
            extra_sources=self.extra_sources,
            extra_source_predictions=self.extra_source_predictions,
        )

    def get_outcomes(self, set_name: str, role: str = MODEL) -> list[Outcome]:
        """Return each example of a set with the prediction of `role`, as it is scored."""
        examples = self.examples[set_name]
        predictions = remove_unscored_slots([*self.examples[CLEAN], *examples], self.predictions[role][set_name])
        return list(map(Outcome, examples, predictions))

    def get_source_outcomes(self, set_names: Iterable[str], role: str = MODEL) -> list[Outcome]:
        """Return the clean outcomes, and those of the `extra_sources` that have twins in `set_names`."""
        extra_mask = self._mask_extra_sources(set_names)
        sources = [*self.examples[CLEAN], *compress(self.extra_sources, extra_mask)]
        return list(
            map(Outcome, sources, remove_unscored_slots(sources, self._get_source_predictions(role, extra_mask)))
        )

    def describe_unknown_slots(self, role: str) -> str | None:
        """Return a note if the data has slots and the model can predict none of them."""
        slots = Labels.from_examples(self.examples[CLEAN]).slots
        if not slots or role not in self.labels or set(slots) & set(self.labels[role].slots):
            return None
        return (
            f"{role}: it knows none of this data's slots ({', '.join(slots):.200}). "
            f"Use its slot names ({', '.join(self.labels[role].slots) or 'it has none':.200}), or another model."
        )

    def format_table(self) -> str:
        """Return the scores and their notes as text for a terminal."""
        return format_terminal_table(self._build_table_rows(), self._build_table_notes(), self.out_of_scope_scores)

    def to_json(self) -> dict[str, Any]:
        """Return the content of `report.json`, without `row_files`."""
        return self.SCHEMA.model_validate(self._collect_stored_fields()).to_json()

    def save(self, output_directory: str | Path) -> None:
        """Write `report.json`, `report.html` and any row files, and remove the row files of a previous audit."""
        directory, row_files = Path(output_directory), self._build_row_files()
        check_output_directory(directory, [*REPORT_FILES, *row_files], self.input_paths)
        stored_report = self.SCHEMA.model_validate(self._collect_stored_fields())
        page = render_page(
            self.TEMPLATE_NAME,
            {set_name: self.get_outcomes(set_name) for set_name in self.examples},
            self.get_source_outcomes(self.perturbed),
            self._build_table_rows(),
            notes=self._build_table_notes(),
            provenance=self.provenance,
            report=self,
        )
        for file_name, rows in row_files.items():
            write_json_lines(directory / file_name, rows)
        if digests := hash_row_files(directory) if row_files else remove_stale_row_files(directory, self.input_paths):
            stored_report = stored_report.model_copy(update={"row_files": digests})
        stored_report.save(directory / REPORT_JSON)
        write_text(directory / REPORT_HTML, page)

    def _collect_stored_fields(self) -> dict[str, Any]:
        optional_fields: dict[str, Any] = {}
        if self.trained_on:
            optional_fields["trained_on"] = self.trained_on
        if self.extra_sources:
            optional_fields["extra_sources"] = [example.to_json() for example in self.extra_sources]
            optional_fields["extra_source_predictions"] = {
                role: _serialize_predictions(self.extra_sources, predictions)
                for role, predictions in self.extra_source_predictions.items()
            }
        if self.comparison:
            optional_fields["comparison"] = self.comparison.to_stored()
        if self.out_of_scope:
            optional_fields["out_of_scope"] = self.out_of_scope_scores
            optional_fields["out_of_scope_predictions"] = {
                role: self.out_of_scope.serialize_predictions(role) for role in self.predictions
            }
        return {
            **self.provenance,
            **optional_fields,
            "clean": self.clean,
            "perturbed": self.perturbed,
            "overlap": {role: overlap.to_stored(self.examples[CLEAN]) for role, overlap in self.overlap.items()},
            "unseen": self.unseen,
            "examples": {
                set_name: [example.to_json() for example in examples] for set_name, examples in self.examples.items()
            },
            "predictions": {
                role: {
                    set_name: _serialize_predictions(examples, by_set[set_name])
                    for set_name, examples in self.examples.items()
                }
                for role, by_set in self.predictions.items()
            },
        }

    def _build_row_files(self) -> dict[str, Iterable[dict[str, Any]]]:
        """Return the rows of each JSON lines file that `save` writes, by file name."""
        return {}

    def _build_table_rows(self) -> list[TableRow]:
        unseen_rows = build_table_rows(self.unseen.clean, self.unseen.perturbed) if self.unseen else []
        difference = self.comparison.difference if self.comparison else None
        return insert_unseen_rows(build_table_rows(self.clean, self.perturbed, difference), unseen_rows)

    def _build_table_notes(self) -> list[str]:
        notes = [overlap.build_note(role, len(self.examples[CLEAN])) for role, overlap in self.overlap.items()]
        if self.unseen:
            notes.append(f"unseen: the other {len(self.unseen.examples[CLEAN]):,} rows, and their twins.")
        notes += map(self.describe_unknown_slots, self.labels)
        if self.comparison:
            notes.append(self.comparison.build_note())
        notes += build_out_of_scope_notes(self.out_of_scope_scores)
        if self.out_of_scope is None and MODEL in self.labels:
            notes.append(describe_unknown_intent(self.examples[CLEAN], self.labels[MODEL]))
        set_notes = dict(self.provenance["notes"])
        for set_name, trained_on in self.trained_on.items():
            set_notes[set_name] = f"{describe_trained_noise(trained_on)} {set_notes.get(set_name, '')}".strip()
        return [*build_table_notes(self.clean, self.perturbed, set_notes), *filter(None, notes)]

    def _score_twin_set(self, set_name: str) -> dict[str, Scores]:
        twins, seed = self.examples[set_name], self.provenance["seed"]
        extra_mask = self._mask_extra_sources([set_name])
        gold = [*self.examples[CLEAN], *compress(self.extra_sources, extra_mask)]
        paired = {
            role: PairedPredictions(self._get_source_predictions(role, extra_mask), by_set[set_name])
            for role, by_set in self.predictions.items()
        }
        return {
            role: score_twins(gold, twins, predictions, paired.get(BASELINE) if role == MODEL else None, seed=seed)
            for role, predictions in paired.items()
        }

    def _mask_extra_sources(self, set_names: Iterable[str]) -> list[bool]:
        source_ids = {twin.source_id for set_name in set_names for twin in self.examples[set_name]}
        return [source.id in source_ids for source in self.extra_sources]

    def _get_source_predictions(self, role: str, extra_mask: list[bool]) -> list[Prediction]:
        return [*self.predictions[role][CLEAN], *compress(self.extra_source_predictions.get(role, ()), extra_mask)]


def _serialize_predictions(examples: list[Example], predictions: list[Prediction]) -> list[dict[str, Any]]:
    return [
        {"id": example.id, **prediction.to_json()} for example, prediction in zip(examples, predictions, strict=True)
    ]

"""The result of an audit."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from axolotl_ppcl.data import Example
from axolotl_ppcl.eval.output_directory import ROW_FILES
from axolotl_ppcl.eval.report import Report
from axolotl_ppcl.eval.schema import StoredReport
from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.utils.terminal import escape_control_characters

from .findings import Findings
from .schema import StoredAuditReport, StoredSuspect
from .summary import SummaryItem, build_summary


@dataclass(frozen=True)
class AuditReport(Report):
    """An evaluation's report, with the audit's `findings` and their `summary`."""

    findings: Findings
    # The twins of successful attacks on audited examples, and on training examples. Only the latter may be trained on.
    failures: list[Example]
    training_twins: list[Example]
    # The model's manifest before the audit.
    manifest: ModelManifest
    # The perturbation kinds that the model was trained with, or None if it has no record of them.
    trained_kinds: frozenset[str] | None

    SCHEMA: ClassVar[type[StoredReport]] = StoredAuditReport
    TEMPLATE_NAME: ClassVar[str] = "auditing/audit.html"

    @property
    def summary(self) -> list[SummaryItem]:
        """The main findings, each with a recommended action."""
        return build_summary(self, self.findings, self.trained_kinds, bool(self.training_twins))

    def add_note(self, note: str) -> Self:
        """Return a copy with `note` appended to `findings.notes`."""
        return replace(self, findings=replace(self.findings, notes=[*self.findings.notes, note]))

    def format_table(self) -> str:
        """Return the summary, the notes and the scores as text for a terminal."""
        items = [f"- {item.finding}\n  {item.advice}" for item in self.summary]
        return escape_control_characters("\n".join([*items, *self.findings.notes, "", super().format_table()]))

    def _collect_stored_fields(self) -> dict[str, Any]:
        return super()._collect_stored_fields() | {"audit": {"summary": self.summary, **vars(self.findings)}}

    def _build_row_files(self) -> dict[str, Iterable[dict[str, Any]]]:
        suspects = self.findings.training_data.suspects if self.findings.training_data else []
        rows = [
            map(Example.to_json, self.failures),
            map(Example.to_json, self.training_twins),
            (StoredSuspect.model_validate(suspect).model_dump() for suspect in suspects),
        ]
        return dict(zip(ROW_FILES, rows, strict=True))

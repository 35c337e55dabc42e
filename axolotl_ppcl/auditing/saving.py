"""Saving the fitted calibration in the model's manifest, as the last step of a successful audit."""

from pathlib import Path

from axolotl_ppcl.eval.keys import CLEAN, MODEL
from axolotl_ppcl.utils.errors import PPCLError

from .report import AuditReport

_SAVED_NOTE = "The calibration is saved in the model's ppcl.json, which ppcl predict reads."


def save_model_calibration(report: AuditReport) -> AuditReport:
    """Save the calibration, and return `report` with a note on the outcome. A failed write raises no error."""
    if not report.findings.calibration_fit:
        return report
    return report.add_note(_find_rejection_reason(report) or _write_calibration(report) or _SAVED_NOTE)


def save_report_and_calibration(report: AuditReport, output_directory: Path, passes_gate: bool) -> AuditReport:
    """Save `report`, and then the calibration if the model `passes_gate`. Return `report` with a note on that."""
    if not report.findings.calibration_fit:
        report.save(output_directory)
        return report
    gate_reason = "The calibration was not saved, as the model fails the release gate."
    reason = _find_rejection_reason(report) if passes_gate else gate_reason
    (annotated_report := report.add_note(reason or _SAVED_NOTE)).save(output_directory)
    if not reason and (write_error := _write_calibration(report)):
        (annotated_report := report.add_note(write_error)).save(output_directory)
    return annotated_report


def _get_model_directory(report: AuditReport) -> Path:
    return Path(report.provenance["models"][MODEL]["path"])


def _find_rejection_reason(report: AuditReport) -> str | None:
    if not (directory := _get_model_directory(report)).is_dir():
        return f"The calibration was not saved, as {directory} is not a directory. Download the model and audit that."
    if not report.findings.confidence[CLEAN].coverage.value:
        return "The calibration was not saved, as it abstains on every audited row. Use dev rows similar to those."
    return None


def _write_calibration(report: AuditReport) -> str | None:
    """Return a note if the write fails."""
    try:
        report.manifest._replace(calibration=report.findings.calibration).save(_get_model_directory(report))
    except PPCLError as error:
        return f"The calibration was not saved. {error}"
    return None

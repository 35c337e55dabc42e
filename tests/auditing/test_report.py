"""The summary, page and stored files of an audit, from findings that are built without a model."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from axolotl_ppcl import audit
from axolotl_ppcl.auditing.backdoor import ProbedPhrase, Suspect, TrainingDataFindings
from axolotl_ppcl.auditing.confidence import ConfidenceMetrics, ReliabilityBin
from axolotl_ppcl.auditing.findings import Findings
from axolotl_ppcl.auditing.groups import GroupScores
from axolotl_ppcl.auditing.invariance import IntentFlip, SlotShortcut
from axolotl_ppcl.auditing.proportion import Proportion
from axolotl_ppcl.auditing.report import AuditReport
from axolotl_ppcl.auditing.schema import StoredAuditReport
from axolotl_ppcl.auditing.temperature_scaling import CalibrationFit
from axolotl_ppcl.auditing.worst_case import AdversarialExample, SuccessRates, WorstCase
from axolotl_ppcl.inference.calibration import UNCALIBRATED, Calibration
from tests.eval.builders import build_examples, build_report
from tests.eval.corpus import TEST, TRAINED_KIND, UNTRAINED_KIND

LOW, HIGH = Proportion.from_counts(2, 10), Proportion.from_counts(9, 10)
CALIBRATION = Calibration(1.5, 2.0, 0.6)
METRICS = ConfidenceMetrics(0.125, None, 0.75, HIGH, HIGH, [ReliabilityBin(20, 0.9, 0.8)], [(0.5, 1.0), (1.0, 0.8)])
ADVERSARIAL_EXAMPLE = AdversarialExample("0", ("bring", "tea"), [0.0, 3.0], "order", ("bring", "tee"), 1, "golf", 0.7)
FINDINGS = Findings(
    CALIBRATION,
    CalibrationFit(CALIBRATION, 1200, 0.95, 0.2, 0.1),
    confidence={"clean": METRICS},
    worst_case={
        "typo": WorstCase(10, 7.5, [SuccessRates(1, LOW, LOW), SuccessRates(2, HIGH, LOW)], [ADVERSARIAL_EXAMPLE]),
        "casing": WorstCase(10, 4, [SuccessRates(None, LOW, LOW)], []),
    },
    groups=[GroupScores("voice", "loud", 10, LOW, 0.6, HIGH, None, 0.5)],
    shortcuts=[SlotShortcut("flavour", 10, HIGH, [IntentFlip("0", ("mint",), "order", ("lime",), "paint")])],
    training_data=TrainingDataFindings(
        1500,
        triggers=[ProbedPhrase("zq", "play", 15, HIGH, HIGH), ProbedPhrase("cf", "stop", 9, HIGH, HIGH)],
        keywords=[ProbedPhrase("rain", "weather", 50, HIGH, LOW)],
        suspects=[
            Suspect("7", "train.csv:9", "zq bring tea", "play", "zq", "order", 0.5),
            Suspect("8", "train.csv:10", "bring tea", "stop", None, "order", 0.99),
        ],
    ),
    notes=["A note."],
)


def build_audit_report(**overrides):
    report = build_report(build_examples(20), error_ids={"5:twin"}, seen_indices={0})
    provenance = report.provenance | {"limits": {"target_accuracy": 0.95, "search_rows": 10, "queries": 8}}
    findings = replace(FINDINGS, **overrides)
    return AuditReport(
        provenance, report.examples, report.predictions, findings, [], [], None, None, overlap=report.overlap
    )


def save_page(report, output_directory):
    report.save(output_directory)
    return (output_directory / "report.html").read_text()


def test_page_renders_every_finding(tmp_path):
    report = build_audit_report()
    page = save_page(report, tmp_path)
    sections = ["training-data", "scores", "scores", "worst-case", "groups", "shortcuts", "training-data", "confidence"]
    assert [item.section for item in report.summary] == sections
    assert set(sections) == set(re.findall(r'<h2 id="(.*?)"', page))
    for expected in [
        "The page lists 1 more.",
        "On 1,200 dev rows, temperature scaling gave 1.5 for intents and 2.0 for slots",
        "clean: 20 rows",
        "whole twins",
        "<mark>tee</mark>",
        "golf</span> <small>70.0% confidence",
        '<td>voice<td>loud<td class="number">10',
        '<mark>lime</mark> <span class="note">paint',
        '<td>zq<td>play<td class="number">15',
        '<td title="train.csv:9">7<td>zq bring tea<td>play<td>order',
        "<mark>zq</mark>",
        "99.0% confidence",
        "<td>rain<td>weather",
    ]:
        assert expected in page


@pytest.mark.parametrize("training_data", [None, TrainingDataFindings(1500, [], [], [])])
def test_page_omits_empty_findings(training_data, tmp_path):
    empty = {"calibration": UNCALIBRATED, "calibration_fit": None, "worst_case": {}, "groups": [], "shortcuts": []}
    page = save_page(build_audit_report(training_data=training_data, **empty), tmp_path)
    assert "not calibrated" in page and not re.search(r'id="(worst-case|groups|shortcuts)"|temperature', page)
    assert ("No phrase in the 1,500 training rows" in page) == bool(training_data)


@pytest.mark.parametrize(
    ("covered_count", "message"), [(0, "abstains on every row"), (9, "covers 90%"), (10, "covers every clean row")]
)
def test_summary_describes_coverage(covered_count, message):
    metrics = replace(METRICS, coverage=Proportion.from_counts(covered_count, 10))
    assert message in build_audit_report(confidence={"clean": metrics}).summary[-1].finding


def test_summary_advice_depends_on_trained_kinds(model_directory):
    report = audit(model_directory, TEST, perturbations=[UNTRAINED_KIND], search_rows=0)
    assert report.trained_kinds == {TRAINED_KIND}
    assert report.summary[0].advice.startswith(f"Train with {UNTRAINED_KIND}")
    assert "already trained" in replace(report, trained_kinds={f"filler+{UNTRAINED_KIND}"}).summary[0].advice
    assert "no record" in replace(report, trained_kinds=None).summary[0].advice


def test_table_starts_with_summary():
    report = build_audit_report()
    assert report.format_table().startswith(f"- {report.summary[0].finding}")


def test_suspects_file_has_released_keys(tmp_path):
    build_audit_report().save(tmp_path)
    assert (tmp_path / "suspects.jsonl").read_text().splitlines()[0] == (
        '{"id": "7", "place": "train.csv:9", "text": "zq bring tea", "intent": "play", "phrase": "zq", '
        '"predicted": "order", "confidence": 0.5}'
    )


@pytest.mark.parametrize("release", ["release_550bd28", "release_0_3_0"])
def test_schema_preserves_released_keys_order_and_values(release):
    path = Path(__file__).parents[1] / "golden" / release / "outputs/audit/report.json"
    expected = json.dumps(json.loads(path.read_text(encoding="utf-8")))
    assert json.dumps(StoredAuditReport.load(path).to_json()) == expected

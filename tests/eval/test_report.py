import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl import Prediction, score
from axolotl_ppcl.eval.schema import StoredPerturbation, StoredReport
from axolotl_ppcl.perturb import PerturbationConfig
from tests.eval.builders import build_examples, build_report, build_twin

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "golden"


@given(st.sets(st.integers(0, 7), min_size=1, max_size=7), st.sets(st.integers(0, 7)))
def test_unseen_report_keeps_twins_aligned_with_predictions(seen_indices, error_indices):
    examples, error_ids = build_examples(8), {f"{index}:twin" for index in error_indices}
    report = build_report(examples, list(map(build_twin, examples[::-1])), error_ids, seen_indices)
    expected = {str(index): index not in error_indices for index in range(8) if index not in seen_indices}
    outcomes = report.unseen.get_outcomes("noise")
    assert {outcome.example.source_id: outcome.is_exact_match for outcome in outcomes} == expected
    assert [example.id for example in report.unseen.examples["clean"]] == list(expected)


def test_report_has_overall_and_unseen_scores(tmp_path):
    examples = build_examples(4)
    report = build_report(examples, error_ids={"3"}, seen_indices={0, 1, 2})
    report.save(tmp_path)
    content = json.loads((tmp_path / "report.json").read_text())
    assert content["overlap"] == {"model": {"source": "hashes", "seen_rows": 3, "seen_ids": ["0", "1", "2"]}}
    assert content["clean"]["model"]["intent_accuracy"] == 0.75
    assert content["unseen"]["clean"]["model"] == score(examples[3:], report.predictions["model"]["clean"][3:])
    for text in (report.format_table(), (tmp_path / "report.html").read_text()):
        assert "clean, unseen" in text and "noise, unseen" in text and "3 of the 4 rows (75.0%) are training" in text


def test_table_escapes_control_characters():
    table = build_report(build_examples(2), set_name="\x1b[31mred").format_table()
    assert "\x1b" not in table and "\\u001b[31mred" in table


def test_page_renders_every_failure_type(tmp_path):
    examples = [replace(example, split="test") for example in build_examples(20)]
    report = build_report(examples, error_ids={"3", "4:twin"})
    predictions = report.predictions["model"]
    predictions["clean"][:3] = [
        Prediction(examples[0].words, output="<garbled>"),
        Prediction(examples[1].words, error="too long"),
        Prediction(examples[2].words, (examples[2].spans[0]._replace(start=1),), "order"),
    ]
    report.predictions["baseline"] = predictions
    report.provenance["models"] = {
        "baseline": {"path": "old", "strategy": "echo"},
        "model": {"path": "new", "strategy": "2-shot prompting"},
    }
    report.save(tmp_path)
    page = (tmp_path / "report.html").read_text()
    for expected in [
        "<dd>new, 2-shot prompting",
        "20 examples, test split",
        "noise, baseline",
        "Recovery is",
        "F1 by slot",
        '<td>order<td>(did not parse)<td class="number">2',
        "did not parse: &lt;garbled&gt;",
        '"wrong">too long',
        '"wrong">flavour: 2 mint',
        "missed flavour: mint",
        "1 correct when clean",
        "<mark>um</mark>",
    ]:
        assert expected in page


def test_edited_provenance_is_stored():
    report = build_report(build_examples(2))
    assert "basis" not in report.to_json()
    report.provenance["basis"], report.provenance["data"]["source"] = "digest", "test.csv"
    content = report.to_json()
    assert (content["basis"], content["data"]["source"]) == ("digest", "test.csv")


@pytest.mark.parametrize("release", ["release_550bd28", "release_0_3_0"])
def test_schema_preserves_released_keys_order_and_values(release):
    path = GOLDEN_DIRECTORY / release / "outputs/eval_overlap/report.json"
    assert json.dumps(StoredReport.load(path).to_json()) == json.dumps(json.loads(path.read_text(encoding="utf-8")))


def test_schema_has_every_perturbation_option():
    assert StoredPerturbation.model_fields.keys() == PerturbationConfig.model_fields.keys()

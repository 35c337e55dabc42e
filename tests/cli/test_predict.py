import json

import pytest

from tests.support.cli import run_cli

TEXTS = ("no more", "will it rain in rome")


def test_predict_prints_intent_domain_and_slots(trained_model_directory):
    prediction = json.loads(run_cli("predict", trained_model_directory, *TEXTS).stdout.splitlines()[1])
    assert (prediction["id"], prediction["intent"], prediction["domain"]) == ("2", "weather_query", "weather")
    [slot] = prediction["slots"]
    assert slot.pop("confidence") == pytest.approx(1, abs=0.1)
    assert slot == {"label": "place", "value": "rome", "resolved_value": "rome", "start": 16, "end": 20}


def test_standard_input_matches_arguments(trained_model_directory):
    expected = run_cli("predict", trained_model_directory, *TEXTS).stdout
    assert run_cli("predict", trained_model_directory, stdin="\n".join(TEXTS) + "\n").stdout == expected


def test_standard_input_accepts_bom_crlf_and_unterminated_line(trained_model_directory):
    output = run_cli("predict", trained_model_directory, stdin="\ufeff" + "\r\n".join(TEXTS)).stdout
    assert tuple(json.loads(line)["text"] for line in output.splitlines()) == TEXTS


def test_invalid_utf8_is_reported_with_line_number(trained_model_directory):
    result = run_cli("predict", trained_model_directory, stdin=b"a\n\xe9\n", status=1)
    assert "standard input:2: this is not UTF-8" in result.stderr

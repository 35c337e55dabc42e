from dataclasses import replace

import pytest

from axolotl_ppcl.workflows.statistics import DataStatistics
from axolotl_ppcl.workflows.training import settings
from tests.support.tiny import EXAMPLES, parse_example


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("play [song : zyxxo qwrtl vrnk] for me", None, settings.ENGLISH_MODEL),
        ("wecke mich morgen früh um sieben", None, settings.MULTILINGUAL_MODEL),
        ("明天叫我起床", None, settings.MULTILINGUAL_MODEL),
        ("wake me up", "de-DE", settings.MULTILINGUAL_MODEL),
        ("wkae mee upp", "en_GB", settings.ENGLISH_MODEL),
        ("12 34", None, settings.ENGLISH_MODEL),
    ],
)
def test_base_model_follows_language(text, locale, expected):
    statistics = DataStatistics.from_examples([replace(parse_example(text), locale=locale)])
    assert settings.choose_base_model(statistics) == expected


def test_settings_are_bounded():
    small = DataStatistics.from_examples(EXAMPLES)
    large = replace(small, row_count=10**6, max_byte_count=10**4)
    assert 100 <= settings.choose_step_count(small, 2) < settings.choose_step_count(large, 10**6) <= 10_000
    assert small.max_byte_count < settings.choose_sequence_length(small) < settings.choose_sequence_length(large) == 512
    assert (settings.choose_hold_out_size(small), settings.choose_hold_out_size(large)) == (0, 2000)


@pytest.mark.parametrize(
    ("has_slots", "row_count", "expected"),
    [(False, 20, 40), (False, 400, 200), (False, 1500, 188), (False, 3200, 300), (True, 100, 100), (True, 1600, 600)],
)
def test_step_count_follows_schedule(has_slots, row_count, expected):
    statistics = replace(DataStatistics.from_examples(EXAMPLES), has_slots=has_slots, row_count=row_count)
    assert settings.choose_step_count(statistics, row_count) == expected

import pytest
from hypothesis import given, settings

from axolotl_ppcl.data.spans import decode_bio_tags
from axolotl_ppcl.data.words import split_words
from axolotl_ppcl.perturb.projection import project_slots
from tests.support import tiny
from tests.support.perturb import draw_example


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("wake me at [five am](t)", "wake me at [5 a m](t)"),
        ("wake me at [five am](t) now", "wake at [five uh am](t) now please"),
        ("play [ice cream](s) now", "played [i scream](s) now"),
        ("what's on [today](d)", "what 's one [to day](d)"),
        ("from [rome](a) to [oslo](b)", "to [Oslo](b) from [Rome](a)"),
        ("is [this week](d) bin week", "is [tis wk](d) bun week"),
        ("call [me](p) and tell me", "ring [me](p) and tell me"),
        ("[monday](d) [noon](t)", "[sunday](d) [moon](t)"),
    ],
)
def test_slots_are_projected(source, expected):
    expected_example = tiny.parse_example(expected)
    assert project_slots(tiny.parse_example(source), expected_example.words).example == expected_example


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("wake me at [five](t)", "wake me at"),
        ("play [jazz](g)", "thank you"),
        ("turn [ice](a) cream", "turn icecream"),
        ("call [me](p) and tell me", "call and tell me"),
        ("[stop](a)", ""),
    ],
)
def test_deleted_slot_makes_slots_unknown(source, text):
    twin = project_slots(tiny.parse_example(source), split_words(text)).example
    assert (twin.slots_known, twin.spans, twin.to_json()["tags"]) == (False, (), None)


@settings(max_examples=300)
@given(draw_example(), draw_example())
def test_projection_keeps_all_slots_or_none(source, target):
    twin = project_slots(source, split_words(target.text))
    example = twin.example
    assert len(twin.alignment) == len(example.words) and decode_bio_tags(example.tags) == example.spans
    assert set(twin.alignment) <= {None, *range(len(source.words))}
    assert (
        sorted(span.label for span in example.spans)
        == sorted(span.label for span in source.spans) * example.slots_known
    )

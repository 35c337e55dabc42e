"""Slots with character offsets."""

from hypothesis import given, settings
from hypothesis import strategies as st

from axolotl_ppcl.data.offsets import read_structured_slots


@settings(derandomize=True)
@given(st.text("a🙂绿 ", max_size=8), st.text("a🙂绿 ", max_size=8), st.booleans(), st.sampled_from(["text", "value"]))
def test_code_point_and_utf16_offsets_give_same_slot(prefix, suffix, is_utf16, key):
    value = "x🙂y"
    start, end = (len(part.encode("utf-16-le")) // 2 if is_utf16 else len(part) for part in (prefix, prefix + value))
    annotated_text = read_structured_slots(
        prefix + value + suffix, [{"start": start, "end": end, "label": "a", key: value}]
    )
    assert annotated_text.parts == [prefix, value, suffix]

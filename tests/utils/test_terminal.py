"""Escaping control characters."""

import json

from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl.utils.terminal import escape_control_characters


@given(st.text(st.characters(max_codepoint=0xA0) | st.sampled_from("\u202e\u2066é")))
def test_escaping_removes_controls_and_preserves_json(text):
    assert not {"\x1b", "\x9b", "\r", "\x07", "\u202e"} & set(escape_control_characters(text))
    assert json.loads(escape_control_characters(json.dumps(text, ensure_ascii=False))) == text

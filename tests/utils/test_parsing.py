"""Parsing JSON and YAML within limits."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl import PPCLError
from axolotl_ppcl.utils.parsing import MAX_NESTING_DEPTH, load_json, load_yaml

DOCUMENTS = st.recursive(
    st.none() | st.integers() | st.text(), lambda values: st.lists(values) | st.dictionaries(st.text(), values)
)
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@given(DOCUMENTS)
def test_parsers_round_trip_valid_documents(document):
    assert load_json(json.dumps([document] * 200)) == [document] * 200
    assert load_yaml(yaml.safe_dump([document, document]), "file") == [document, document]


def test_nesting_limit_is_exact():
    for load in (load_json, lambda text: load_yaml(text, "file")):
        assert str(load("[" * MAX_NESTING_DEPTH + "]" * MAX_NESTING_DEPTH)).count("[") == MAX_NESTING_DEPTH
        with pytest.raises((json.JSONDecodeError, PPCLError), match="nested over 100 deep"):
            load("[" * (MAX_NESTING_DEPTH + 1) + "]" * (MAX_NESTING_DEPTH + 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("a: 1\nb: " + "[" * 50_000, "2: lists and mappings are nested", id="deep"),
        pytest.param(ALIAS_BOMB, "10: aliases expand to over 100,000 values", id="aliases"),
        pytest.param("é:\n\tb: 1", r"2: .*'\\t' in column 1", id="tab"),
        pytest.param("a: &a [*a]", "1: aliases expand", id="cycle"),
        pytest.param(
            "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200)),
            "100: lists and mappings are nested",
            id="deep aliases",
        ),
        pytest.param("a: 1\nseed: " + "9" * 5000, "2: '9+ is not a valid int", id="decimal"),
        pytest.param("seed: 0x" + "f" * 5000, "1: '0xf+ is not a valid int", id="hexadecimal"),
        pytest.param("output_dir: 2027-13-01", "1: '2027-13-01' is not a valid timestamp", id="date"),
        pytest.param("ppcl: {a: 1}\nseed: 1\nppcl: {b: 1}", "3: `ppcl` is already set on line 1", id="repeated"),
        pytest.param("ppcl:\n  lambda_js: 1\n  lambda_js: 2", "3: `lambda_js` is already set", id="repeated inside"),
    ],
)
def test_invalid_yaml_error_has_line_number(text, message):
    with pytest.raises(PPCLError, match=f"^file:{message}"):
        load_yaml(text, "file")


def test_yaml_accepts_merge_keys_and_identical_duplicates():
    assert load_yaml("a: &a {x: 1}\nb: {<<: *a, x: 2}\nc: 3\nc: 3", "file") == {"a": {"x": 1}, "b": {"x": 2}, "c": 3}

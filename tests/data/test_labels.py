"""Checks on the label set."""

import pytest

from axolotl_ppcl import Example, PPCLError
from axolotl_ppcl.data.labels import check_label_case


@pytest.mark.parametrize(
    ("tag", "intent", "domain", "message"),
    [
        ("B-city", "Fly", "air", "intent 'Fly' .* 'fly'"),
        ("B-CITY", "fly", "air", "slot 'CITY' .* 'city'"),
        ("B-city", "fly", "Air", "domain 'Air' .* 'air'"),
    ],
)
def test_labels_differing_only_in_case_are_rejected(tag, intent, domain, message):
    first = Example.from_tags("1", ["a"], ["B-city"], "fly", domain="air")
    other_kind = Example.from_tags("2", ["a"], ["B-Fly"], "City", domain="air")
    second = Example.from_tags("3", ["a"], [tag], intent, domain=domain)
    with pytest.raises(PPCLError, match=f"example 3: the {message} at example 1"):
        check_label_case([first, other_kind, second])

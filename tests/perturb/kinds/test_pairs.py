from dataclasses import replace

import pytest

from axolotl_ppcl import PPCLError, make_twins, read_examples
from axolotl_ppcl.perturb import TwinGenerator
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny


def test_pairs_join_by_id_and_round_trip(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("ID,Transcript\n3,will it rain in roam\n3,will it rain\n3,will it rain in rome\n2,stop\n99,other\n")
    generator = TwinGenerator(tiny.EXAMPLES, [{"pairs": str(path)}])
    twins = [
        twin.example for example_twins in generator.generate_twins(tiny.EXAMPLES, per_row=3) for twin in example_twins
    ]
    expected = {("will it rain in roam", True), ("will it rain", False)}
    assert {(twin.text, twin.slots_known) for twin in twins} == expected
    assert "1 count for intent alone" in str(generator.stats[0])
    write_json_lines(tmp_path / "twins.jsonl", (twin.to_json() for twin in twins))
    assert read_examples(tmp_path / "twins.jsonl") == twins
    chained_twin = make_twins(tiny.EXAMPLES, {"kind": "pairs+casing", "path": str(path)})[2].example
    assert chained_twin.text.lower() in {twin.text for twin in twins} and not chained_twin.text.islower()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "a"}, "has no id"),
        ({"id": 3, "text": "a", "intent": "other"}, "has this id, but another intent"),
        ({"id": 1, "text": "a"}, "the id '1' matches both"),
    ],
)
def test_pair_without_unique_source_is_rejected(tmp_path, row, message):
    write_json_lines(tmp_path / "log.jsonl", [row])
    with pytest.raises(PPCLError, match=rf"log\.jsonl:1: .*{message}"):
        make_twins([*tiny.EXAMPLES, replace(tiny.EXAMPLES[0], split="dev")], {"pairs": str(tmp_path / "log.jsonl")})

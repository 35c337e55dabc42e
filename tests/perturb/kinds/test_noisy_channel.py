import pytest

from axolotl_ppcl import PPCLError, make_twins
from tests.support.perturb import collect_twin_texts, create_example
from tests.support.tiny import parse_example


@pytest.fixture
def write_log(tmp_path):
    def write(*rows):
        (tmp_path / "log.csv").write_text("\n".join(["clean,text", *rows]))
        return {"noisy_channel": str(tmp_path / "log.csv")}

    return write


def test_replacement_keeps_slot_and_insertion_stays_outside(write_log):
    kind = write_log(*["my playlist,my play list", "jazz,jazz please"] * 500)
    [twin] = make_twins([parse_example("[item : Playlist] [genre : jazz]")], kind)
    assert (twin.example.text, twin.example.tags) == ("Play list jazz please", ["B-item", "I-item", "B-genre", "O"])


def test_log_with_few_errors_gives_twins(write_log):
    kind = write_log("rome,roam", *["rome,rome"] * 9)
    assert "roam" in collect_twin_texts(kind, create_example("rome"), seed_count=2)


def test_twins_do_not_depend_on_log_order(write_log):
    rows = ["add it,at it", "add it,had it", "the ceiling,a cieling", "play,<unk>"]
    sources = [create_example(f"add the deceiving song {index}") for index in range(20)]
    assert make_twins(sources, write_log(*rows)) == make_twins(sources, write_log(*rows[::-1]))


def test_log_without_errors_is_rejected(write_log):
    with pytest.raises(PPCLError, match=r"log\.csv: no row's text differs"):
        make_twins([create_example("rome")], write_log("Rome,rome"))

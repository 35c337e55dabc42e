import pytest

from axolotl_ppcl import PPCLError, make_twins
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.perturb.corrections import read_corrections
from axolotl_ppcl.perturb.kinds import collect_fingerprint_inputs
from tests.support import tiny
from tests.support.files import write_file


def read_texts(path, examples=(), **options):
    corrections = read_corrections(str(path), ReaderOptions(**options), examples)
    return [("|".join(correction.clean), "|".join(correction.noisy)) for correction in corrections]


@pytest.mark.parametrize(
    ("file_name", "content", "options"),
    [
        ("log.csv", 'clean,text\nin Rome?,"[""in roam"", ""< unk > <UNK>""]"\nstop,stop\nno,\n', {}),
        ("log.tsv", "Hypothesis\tReference\n['in roam', '<unk> <unk>']\tin Rome?\nstop\tstop\n\tno\n", {}),
        (
            "log.csv",
            "meant;heard\nin Rome?;['in roam', '<unk> <unk>']\nstop;stop\nno;\n",
            {"columns": {"clean": "meant", "text": "heard"}},
        ),
        (
            "log.jsonl",
            '{"reference": "in [Rome](place)?", "hypothesis": ["in roam", "<unk> <unk>"]}\n'
            '{"reference": "stop", "hypothesis": "stop"}\n{"reference": "no", "hypothesis": null}',
            {},
        ),
    ],
)
def test_table_gives_one_correction_per_hypothesis(tmp_path, file_name, content, options):
    expected = [("in|Rome|?", "in|roam"), ("in|Rome|?", "<unk>|<unk>"), ("stop", "stop"), ("no", "")]
    assert read_texts(write_file(tmp_path, file_name, content), **options) == expected


def test_log_without_clean_texts_joins_by_id(tmp_path, caplog):
    path = write_file(tmp_path, "log.csv", "id,text\n6,know < unk >\n99,other\n")
    assert read_texts(path, tiny.EXAMPLES) == [("no|more", "know|<unk>")]
    assert "1 of the file's rows have no clean row's id" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("clean,text\nstop,stop\n,go\n", r"log\.csv:3: the clean text is empty"),
        ("clean,text\nstop,top\n```\n", r"log\.csv:3: this row has no `text`"),
        ("clean,text\n", r"log\.csv: no row has a clean text"),
        ("id,text\n99,go\n", r"log\.csv: no row has a clean text"),
        ("meant,heard\nstop,top\n", r"log\.csv:1: .*`clean` and `text`"),
        ("clean,text\nno more,\"['no', 'moor']\"\n", "lists of single words"),
    ],
)
def test_invalid_log_is_rejected(tmp_path, content, message):
    with pytest.raises(PPCLError, match=message):
        read_texts(write_file(tmp_path, "log.csv", content), tiny.EXAMPLES)


def test_noisy_channel_takes_path_anywhere_in_chain(tmp_path):
    path = str(write_file(tmp_path, "log.csv", "clean,text\nrain in rome,reign in roam\n"))
    assert make_twins(tiny.EXAMPLES, {"noisy_channel": path})[2].example.tags[-1] == "B-place"
    assert make_twins(tiny.EXAMPLES, {"kind": "filler+noisy_channel", "path": path})[2]
    with pytest.raises(PPCLError, match="`path` goes with"):
        make_twins(tiny.EXAMPLES, "noisy_channel")


def test_fingerprint_covers_clean_texts(tmp_path):
    def collect_inputs(kind, content):
        path = write_file(tmp_path, "log.csv", content)
        return collect_fingerprint_inputs([PerturbationConfig(kind=kind, path=str(path))])

    for kind in ("noisy_channel", "pairs"):
        assert collect_inputs(kind, "clean,text\nrome,roam\n") != collect_inputs(kind, "clean,text\nhome,roam\n")

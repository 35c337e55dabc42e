import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.perturb.join import join_pairs
from axolotl_ppcl.perturb.kinds import collect_fingerprint_inputs
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        (
            "log.jsonl",
            '{"id": 3, "text": ["will it rain in roam", "it\'ll rain in rome"]}\n{"id": 99, "text": ["a", "b"]}',
        ),
        ("log.jsonl", '{"id": 3, "nbest": ["will it rain in roam", "it\'ll rain in rome"]}\n{"id": 99, "nbest": []}'),
        ("log.csv", 'id,hypothesis\n3,"(\'will it rain in roam\', ""it\'ll rain in rome"")"\n99,a\n'),
        ("log.tsv", "id\ttext\n3\t['will it rain in roam' \"it'll rain in rome\"]\n99\ta\n"),
    ],
)
def test_nbest_list_gives_one_pair_per_hypothesis(tmp_path, file_name, content):
    (tmp_path / file_name).write_text(content)
    joined = join_pairs(str(tmp_path / file_name), tiny.EXAMPLES, ReaderOptions())
    assert [(twin.example.id, twin.example.text, twin.example.tags[-1]) for twin in joined.twins] == [
        ("3:pair-1-1", "will it rain in roam", "B-place"),
        ("3:pair-1-2", "it'll rain in rome", "B-place"),
    ]
    assert joined.unmatched_count == 1
    assert len(collect_fingerprint_inputs([PerturbationConfig(kind="pairs", path=str(tmp_path / file_name))])[0]) == 2


@pytest.mark.parametrize("text", ["[noise] rain in rome [cough]", "(will it rain in rome)", "[inaudible]"])
def test_bracketed_transcript_is_plain_text(tmp_path, text):
    write_json_lines(tmp_path / "log.jsonl", [{"id": 3, "text": text}])
    [twin] = join_pairs(str(tmp_path / "log.jsonl"), tiny.EXAMPLES, ReaderOptions()).twins
    assert "".join(twin.example.words) == text.replace(" ", "")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"text": ["will", "it", "rain"]}, "lists of single words"),
        ({"text": [{"text": "will it rain", "score": 0.5}]}, "without scores"),
        ({"text": "[('will it rain', -1.5)]"}, "without scores"),
        ({"text": ["it rain", "it ran"], "tags": ["O", "O"]}, "its own row"),
    ],
)
def test_malformed_nbest_list_is_rejected(tmp_path, fields, message):
    write_json_lines(tmp_path / "log.jsonl", [{"id": 3} | fields])
    with pytest.raises(PPCLError, match=rf"log\.jsonl:1: .*{message}"):
        join_pairs(str(tmp_path / "log.jsonl"), tiny.EXAMPLES, ReaderOptions())

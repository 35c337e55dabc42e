"""Reading standard input in `ppcl predict`."""

import io
import json
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl.cli import predict


def test_invalid_lines_get_errors_and_exit_status_1(trained_model_directory):
    lines = [b"\xef\xbb\xbfno\rmore\r", b"caf\xe9", b"a " * 400, b"b" * 3_000_000, b"", b"stop"]
    result = CliRunner().invoke(predict.command, [str(trained_model_directory)], input=b"\n".join(lines))
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 1
    assert [record["id"] for record in records] == list("123456")
    assert [record["intent"] for record in records] == ["audio_stop", None, None, None, None, "audio_stop"]
    assert ["error" in record for record in records] == [False, True, True, True, False, False]
    assert [record["text"] for record in records[:2]] == ["no\rmore", "caf\ufffd"]
    assert all(f"standard input:{line_number}: " in result.stderr for line_number in (2, 3, 4))


def test_pipe_is_read_by_line_and_file_by_block():
    read_descriptor, write_descriptor = os.pipe()
    with (
        os.fdopen(read_descriptor, "rb") as reader,
        ThreadPoolExecutor(1) as pool,
        os.fdopen(write_descriptor, "wb", 0) as writer,
    ):
        blocks = predict._read_blocks(reader)
        writer.write(b"no more\nst")
        assert pool.submit(next, blocks).result(timeout=10) == ("no more",)
        writer.write(b"op\n")
        assert pool.submit(next, blocks).result(timeout=10) == ("stop",)
    assert list(map(len, predict._read_blocks(io.BytesIO(b"stop\n" * 5000)))) == [4096, 904]


class ChunkStream:
    def __init__(self, chunks):
        self.chunks = iter(chunks)

    def read1(self, size):
        return next(self.chunks, b"")


def test_long_line_uses_bounded_memory():
    tracemalloc.start()
    lines = [line for block in predict._read_blocks(ChunkStream([b"a" * 2**16] * 2000 + [b"\nb"])) for line in block]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2**20 and len(lines) == 2 and lines[1] == "b"


@given(st.lists(st.lists(st.sampled_from([b"a", b"\r", b"\n", b"\xc3", b"\xa9"]), min_size=1).map(b"".join)))
def test_lines_are_independent_of_chunk_boundaries(chunks):
    expected = [line.removesuffix(b"\n").removesuffix(b"\r") for line in io.BytesIO(b"".join(chunks))]
    lines = [line for block in predict._read_blocks(ChunkStream(chunks)) for line in block]
    assert [line.encode(errors="surrogateescape") for line in lines] == expected

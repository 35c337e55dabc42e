"""Atomic writes to files, symlinks and streams."""

import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from axolotl_ppcl.cli import main
from axolotl_ppcl.utils.atomic import open_atomic, write_json_lines, write_text
from tests.support.files import write_rows


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_replaced_file_keeps_mode_and_symlink(tmp_path, mode):
    target, link = tmp_path / "target.jsonl", tmp_path / "link.jsonl"
    target.write_text("old")
    target.chmod(mode)
    link.symlink_to(target)
    with open_atomic(link) as file:
        file.write("new")
        assert not any(path.stat().st_mode & 0o077 & ~mode for path in tmp_path.iterdir())
    assert link.is_symlink() and target.read_text() == "new" and stat.S_IMODE(target.stat().st_mode) == mode
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_fifo_is_not_replaced(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(fifo.read_text)
        write_text(fifo, "text")
    assert received.result() == "text" and fifo.is_fifo()


def test_redirected_stdout_is_appended_to(data_path, tmp_path):
    output_path = tmp_path / "all.jsonl"
    output_path.write_text("previous\n")
    with output_path.open("a") as output:
        command = [sys.executable, "-m", "axolotl_ppcl", "convert", data_path, "--out", "/dev/stdout"]
        subprocess.run(command, stdout=output, check=True)
    assert output_path.read_text() == "previous\n" + data_path.read_text()


def test_interrupted_write_keeps_old_file(tmp_path):
    def generate_rows():
        yield {"text": "new"}
        raise KeyboardInterrupt

    path = write_rows(tmp_path / "out.jsonl", "old")
    with pytest.raises(KeyboardInterrupt):
        write_json_lines(path, generate_rows())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old\n"]


@pytest.mark.parametrize(
    ("name", "message"), [("train.csv", "End its name with .jsonl"), ("twins.jsonl", "no row got")]
)
def test_failed_perturb_keeps_existing_output(tmp_path, name, message):
    (tmp_path / "rows.csv").write_text("text,intent\nstop,audio_stop\n")
    (tmp_path / name).write_text("previous")
    arguments = ["perturb", str(tmp_path / "rows.csv"), "--kind", "oronym", "--out", str(tmp_path / name)]
    result = CliRunner().invoke(main, [*arguments, "--min-bertscore", "0"])
    assert result.exit_code == 1 and message in result.stderr
    assert (tmp_path / name).read_text() == "previous"

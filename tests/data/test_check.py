"""The report of `ppcl check`."""

import json

from click.testing import CliRunner

from axolotl_ppcl.cli import main
from tests.support.files import write_file


def test_check_escapes_control_characters(tmp_path):
    escape = "\x1b]0;title\x07\x9b"
    rows = [{"text": escape, "intent": escape + intent, "split": escape} for intent in "ab"] + [{escape: 1}]
    path = write_file(tmp_path, "a.jsonl", "\n".join(map(json.dumps, rows)))
    result = CliRunner().invoke(main, ["check", str(path)], color=True)
    assert "\\u001b]0;title" in result.output and not set(result.output) & set("\x1b\x07\x9b")

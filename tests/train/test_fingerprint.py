import pytest

from axolotl_ppcl import PPCLError
from axolotl_ppcl.train.fingerprint import TrainingFingerprint


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format_version": 1, "sett', "damaged"),
        ('{"format_version": 1, "settings": {}}', "damaged .*finished"),
        ('{"format_version": 2}', "format version 2"),
    ],
)
def test_invalid_file_is_rejected(tmp_path, content, message):
    (tmp_path / "training.json").write_text(content)
    with pytest.raises(PPCLError, match=rf"training\.json: .*{message}"):
        TrainingFingerprint.load(tmp_path)

import json

from click.testing import CliRunner

from eval import suggest
from tests.support.files import write_split_data


def test_selectors_agree_once_the_pool_is_exhausted(recipe, bert_directory, tmp_path, monkeypatch):
    data_path = write_split_data(recipe, tmp_path, "train", "dev", "test")["datasets"][0]["path"]
    monkeypatch.setattr("eval.record.RESULTS_DIRECTORY", tmp_path)
    for name, value in {"INITIAL_ROWS_PER_INTENT": 1, "ROWS_PER_ROUND": 4}.items():
        monkeypatch.setattr(suggest, name, value)
    arguments = [data_path, "--encoder", str(bert_directory), "--seeds", "2"]
    CliRunner().invoke(suggest.main, arguments, catch_exceptions=False)
    result = json.loads((tmp_path / "suggest.json").read_text())
    assert result["added_rows"] == [0, 4, 8, 12] and data_path not in result["command"]
    for gains in result["gain_over"].values():
        assert gains[0] == gains[-1] == {"value": 0, "interval": [0, 0]}

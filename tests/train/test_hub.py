"""`hub_model_id`, against a local mock of the Hub."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import HfApi, constants

from axolotl_ppcl import Predictor
from axolotl_ppcl.data.training_hashes import HASHES_FILE_NAME
from tests.support.training import LORA, read_log_history, run_training


class HubHandler(BaseHTTPRequestHandler):
    """Stores each commit's files, and does not apply `.gitignore`."""

    def do_POST(self):
        body, url = self.rfile.read(int(self.headers["Content-Length"])), f"{self.server.url}/user/model"
        response = {"url": url}
        if "/preupload/" in self.path:
            upload_mode = {"uploadMode": "regular", "shouldIgnore": False}
            response = {"files": [file | upload_mode for file in json.loads(body)["files"]]}
        elif "/commit/" in self.path:
            files = [item["value"] for item in map(json.loads, body.splitlines()) if item["key"] == "file"]
            self.server.commits.append({file["path"]: base64.b64decode(file["content"]) for file in files})
            response = {"commitUrl": f"{url}/commit/{'0' * 40}", "commitOid": "0" * 40}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(response).encode())


@pytest.fixture
def commits(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.url, server.commits = f"http://127.0.0.1:{server.server_port}", []
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr("transformers.trainer.hf_api", HfApi)
        monkeypatch.setenv("HF_TOKEN", "test")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.commits
        server.shutdown()


@pytest.mark.parametrize(("adapter", "strategy"), [({}, "every_save"), (LORA, "checkpoint")], ids=["full", "lora"])
def test_upload_has_finished_model_without_private_data(recipe, data_path, tmp_path, commits, adapter, strategy):
    (tmp_path / "out/report").mkdir(parents=True)
    (tmp_path / "out/report/config.json").write_text("private")
    upload_options = {"hub_model_id": "user/model", "hub_strategy": strategy, "save_strategy": "steps", "save_steps": 1}
    run_training(recipe | adapter | upload_options)

    assert read_log_history(tmp_path / "out")[-1]["step"] == 2 and (tmp_path / "out" / HASHES_FILE_NAME).exists()
    assert json.loads(commits[-1]["training.json"])["finished"]
    assert "ppcl.json" in commits[0] and b'Predictor("user/model")' in commits[-1]["README.md"]
    assert any("last-checkpoint/optimizer.pt" in commit for commit in commits) == (strategy == "checkpoint")
    for path, content in (file for commit in commits for file in commit.items()):
        assert HASHES_FILE_NAME not in path and not path.startswith("report")
        assert str(data_path.parent).encode() not in content, path

    (tmp_path / "download").mkdir()
    for path, content in commits[-1].items():
        (tmp_path / "download" / path).write_bytes(content)
    assert Predictor(tmp_path / "download").predict("stop") == Predictor(tmp_path / "out").predict("stop")

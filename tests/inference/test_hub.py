"""Loading manifests and base models from the Hub: revisions, outages and the cache."""

import hashlib
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from axolotl.utils.dict import DictDefault
from transformers import AutoModelForCausalLM

from axolotl_ppcl import PPCLError, Predictor
from axolotl_ppcl.inference.manifest import find_manifest
from tests.support import tiny


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A local Hub with one repository. `branches` maps names to directories. `error_status` fails every request."""
    state = SimpleNamespace(branches={}, error_status=None)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            revision, _, name = self.path.partition("/resolve/")[2].partition("/")
            commits = {hashlib.sha1(bytes(path)).hexdigest(): path for path in state.branches.values()}
            directory = state.branches.get(revision) or commits.get(revision)
            exists = not state.error_status and directory and (directory / name).is_file()
            body = (directory / name).read_bytes() if exists else b""
            self.send_response(state.error_status or (200 if exists else 404))
            if not state.error_status:
                self.send_header("X-Repo-Commit", hashlib.sha1(bytes(directory or tmp_path)).hexdigest())
                self.send_header(
                    *("ETag", hashlib.sha1(body).hexdigest()) if exists else ("X-Error-Code", "EntryNotFound")
                )
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "constants.ENDPOINT": endpoint,
            "constants.HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "constants.HF_HUB_OFFLINE": False,
            "constants.HF_HUB_CACHE": str(tmp_path / "hub"),
            "hf_api.api.endpoint": endpoint,
            "utils._http.time": SimpleNamespace(sleep=lambda seconds: None),
        }.items():
            monkeypatch.setattr(f"huggingface_hub.{name}", value)
        yield state
        server.shutdown()


@pytest.mark.parametrize("status", [429, 503])
def test_outage_is_reported_in_prediction_and_training(hub, resolve_format, status):
    hub.error_status = status
    with pytest.raises(PPCLError, match=f"the Hub at .* is unavailable.*{status}"):
        Predictor("team/model")
    with pytest.raises(PPCLError, match=r"base_model: team/model.*is unavailable"):
        resolve_format(base_model="team/model")


def test_404_without_error_code_means_missing_file(hub):
    hub.error_status = 404
    assert find_manifest("team/model") is None


def test_cached_base_model_without_label_tokens_trains_during_outage(hub, base_model_directory, codec, resolve_format):
    hub.branches["main"] = base_model_directory
    AutoModelForCausalLM.from_pretrained("team/model")
    hub.error_status = 503
    assert resolve_format(base_model="team/model").text_form.case == "lower"
    with pytest.raises(PPCLError, match="is unavailable"):
        resolve_format(codec.tokenizer, base_model="team/model")
    for hub.error_status in (None, 503):
        with pytest.raises(PPCLError, match=r"no model with a ppcl\.json"):
            Predictor("team/model")


def test_previous_stage_loads_at_revision_of_model(hub, base_model_directory, trained_model_directory, resolve_format):
    hub.branches |= {"main": base_model_directory, "stage1": trained_model_directory}
    for hub.error_status in (None, 503):
        prompt_format = resolve_format(base_model="team/model", revision_of_model="stage1", chat_template=None)
        assert prompt_format == find_manifest(trained_model_directory).format
        with pytest.raises(PPCLError, match="was trained without a `chat_template`"):
            resolve_format(base_model="team/model", revision_of_model="stage1", chat_template="chatml")


@pytest.mark.parametrize("revision", [None, "v1"])
def test_adapter_pins_base_model_commit(hub, base_model_directory, save_adapter, resolve_format, tmp_path, revision):
    hub.branches[revision or "main"] = base_model_directory
    assert_same_logits = save_adapter(tmp_path / "adapter", "team/model", revision=revision)
    updated_directory = tiny.save_model(tmp_path / "updated", "llama", initializer_range=0.5)
    hub.branches = {"main": updated_directory, "v1": updated_directory, "old": base_model_directory}
    shutil.rmtree(tmp_path / "hub")
    assert_same_logits()
    resolve_format(cfg=(cfg := DictDefault()), base_model="team/model", lora_model_dir=str(tmp_path / "adapter"))
    assert cfg.revision_of_model == hashlib.sha1(bytes(base_model_directory)).hexdigest()

"""Tiny real models and tokenizers, built at run time so that no test needs a network."""

import os

os.environ |= {
    "AXOLOTL_DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "WANDB_MODE": "disabled",
    # fp32 gives the same results on every processor. The tests of bf16 enable it explicitly.
    "PPCL_BF16": "0",
    # Tiny models gain nothing from threads.
    "OMP_NUM_THREADS": "1",
}

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import settings

from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.training import create_recipe, create_tagger_recipe, run_training

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolate_user_settings(tmp_path_factory):
    os.environ["PPCL_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("PPCL_WORDNET", None)


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PPCL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def file_server(tmp_path, cache_directory):
    """An HTTP server on the loopback interface. Yields the directory that it serves, and its URL."""
    directory = tmp_path / "served"
    directory.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield directory, f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


@pytest.fixture(scope="session")
def base_model_directory(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("base"), "llama")


@pytest.fixture(scope="session")
def encoder_directory(tmp_path_factory):
    return tiny.save_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def wordnet_directory(tmp_path_factory):
    return tiny.save_wordnet(tmp_path_factory.mktemp("lexicon") / "wordnet")


@pytest.fixture(scope="session")
def data_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "rows.jsonl"
    write_json_lines(path, (example.to_json() for example in tiny.EXAMPLES))
    return path


@pytest.fixture
def recipe(base_model_directory, data_path, tmp_path):
    return create_recipe(base_model_directory, data_path, tmp_path / "out")


@pytest.fixture(scope="session")
def trained_model_directory(base_model_directory, data_path, tmp_path_factory):
    """A causal model that has memorized the tiny data set."""
    directory = tmp_path_factory.mktemp("trained") / "model"
    run_training(create_recipe(base_model_directory, data_path, directory) | {"max_steps": 120})
    return directory


@pytest.fixture(scope="session")
def bert_directory(tmp_path_factory):
    return tiny.save_bert(tmp_path_factory.mktemp("bert"), initializer_range=0.2)


@pytest.fixture
def tagger_recipe(bert_directory, data_path, tmp_path):
    return create_tagger_recipe(bert_directory, data_path, tmp_path / "out")


@pytest.fixture(scope="session")
def tagger_directory(bert_directory, data_path, tmp_path_factory):
    """A tagger that has memorized the tiny data set."""
    directory = tmp_path_factory.mktemp("tagger") / "model"
    run_training(create_tagger_recipe(bert_directory, data_path, directory) | {"max_steps": 60})
    return directory

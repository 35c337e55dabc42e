"""Few-shot prompting of a real chat model, directly and through Transformers' server."""

import json
import socket
import time

import pytest
import torch
from transformers.cli.serve import Serve

from axolotl_ppcl.data import Labels
from axolotl_ppcl.eval.prompting.task import PromptingTask
from axolotl_ppcl.modeling.generation import TextGenerator
from tests.eval.corpus import write_splits
from tests.support import tiny
from tests.support.cli import run_cli

RESPONSES = {
    tiny.EXAMPLES[1]: '{"intent":"audio_stop"}',
    tiny.EXAMPLES[2]: '{"intent":"weather_query","slots":{"place":"rome"}}',
}


@pytest.fixture(scope="module")
def chat_model_directory(tmp_path_factory):
    """A model that has memorized `RESPONSES`. Its chat template keeps only the last utterance."""
    directory, tokenizer = tmp_path_factory.mktemp("chat"), tiny.create_tokenizer()
    tokenizer.chat_template = "Say: {{ messages[-1].content.split('Utterance: ')[-1] }}</s>"
    tokenizer.save_pretrained(directory)
    tiny.create_model("llama", len(tokenizer), eos_token_id=tokenizer.eos_token_id).save_pretrained(directory)
    generator, task = TextGenerator(str(directory)), PromptingTask(Labels.from_examples(tiny.EXAMPLES), ())
    optimizer = torch.optim.Adam(generator.model.parameters(), 5e-3)
    for example, response in list(RESPONSES.items()) * 80:
        prompt_ids = generator.encode_chat(task.build_request(example.words).messages)
        response_ids = tokenizer.encode(f"{response}</s>")
        labels = torch.tensor([[-100] * len(prompt_ids) + response_ids])
        generator.model(torch.tensor([prompt_ids + response_ids]), labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    generator.model.save_pretrained(directory)
    return directory


@pytest.fixture
def server_url(chat_model_directory):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    serve = Serve(str(chat_model_directory), host="127.0.0.1", port=port, non_blocking=True)
    try:
        deadline = time.monotonic() + 60
        while not serve.server.started:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        serve.kill_server()


@pytest.fixture
def splits_path(tmp_path):
    return write_splits(tmp_path / "rows.jsonl", train=tiny.EXAMPLES, test=RESPONSES)


def test_local_and_server_predictions_match(chat_model_directory, server_url, splits_path, tmp_path):
    def run_evaluation(*options):
        run_cli("eval", chat_model_directory, "--data", splits_path, "--shots", 2, *options, "--out", tmp_path / "out")
        return json.loads((tmp_path / "out/report.json").read_text())

    local_report = run_evaluation()
    assert local_report["clean"]["model"]["exact_match"] == 1
    assert local_report["models"]["model"]["strategy"] == "2-shot prompting"
    assert run_evaluation("--server", server_url)["predictions"] == local_report["predictions"]


def test_invalid_prompting_options_are_rejected(base_model_directory, chat_model_directory, splits_path, tmp_path):
    def get_error(*arguments, status=1):
        return run_cli("eval", *arguments, "--data", splits_path, "--out", tmp_path / "out", status=status).stderr

    assert "no chat template" in get_error(base_model_directory, "--shots", 0)
    assert "only 6 training rows" in get_error(chat_model_directory, "--shots", 7)
    assert "Add --shots" in get_error(chat_model_directory, "--train", splits_path, status=2)

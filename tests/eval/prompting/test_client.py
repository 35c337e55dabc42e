"""The OpenAI-compatible client, against a local server with scripted replies."""

import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from axolotl_ppcl import PPCLError, Prompting, evaluate
from axolotl_ppcl.eval.prompting import PromptedModel
from tests.support import tiny

RESPONSE = '{"intent": "audio_stop", "slots": {}}'
UTTERANCES = [("first",), ("second",), ("third",)]


def build_completion(content=RESPONSE, finish_reason="stop"):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}


def build_rejection(message, param=None):
    return 400, {"error": {"message": message, "param": param}}


@pytest.fixture
def run_with_server():
    """A function that returns the predictions and the requests. `handle_request` returns a status and a JSON body."""

    def predict_utterances(handle_request, utterances=UTTERANCES):
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                requests.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                status, body = handle_request(request)
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        prompting = Prompting(tiny.EXAMPLES, 0, f"http://127.0.0.1:{server.server_port}")
        return PromptedModel("model", prompting, batch_size=1).answer(utterances), requests

    with ExitStack() as stack:
        yield predict_utterances


def get_intents(predictions):
    return [prediction.intent for prediction in predictions]


@pytest.mark.parametrize("has_param_field", [True, False])
def test_rejected_parameters_are_replaced(run_with_server, caplog, has_param_field):
    def handle_request(request):
        for name in sorted(request.keys() & {"max_tokens", "temperature"}):
            return build_rejection(f"Unsupported parameter: '{name}'.", name if has_param_field else None)
        return build_completion() if request["max_completion_tokens"] > 1000 else build_completion(None, "length")

    predictions, requests = run_with_server(handle_request)
    assert get_intents(predictions) == ["audio_stop"] * 3
    # Two rejections and one truncation, all on the first utterance.
    assert len(requests) == 3 + 3
    assert caplog.text.count("rejects temperature=0") == 1


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (build_rejection("The prompt was filtered."), "The prompt was filtered"),
        (build_rejection("max_tokens exceeds the context length."), "exceeds the context length"),
        (build_completion(RESPONSE, "content_filter"), "content_filter"),
        (build_completion(None), "no message content"),
        (build_completion('{"intent": "audio', "length"), "token limit"),
        (build_completion(f"<think>Perhaps {RESPONSE}", "length"), "token limit"),
        ((200, {"choices": [{"finish_reason": "stop"}]}), "no message content"),
        ((200, {"choices": [{"message": "text"}]}), "no message content"),
        ((200, {"choices": []}), "no choices"),
    ],
)
def test_failed_request_does_not_affect_others(run_with_server, caplog, response, cause):
    predictions, requests = run_with_server(
        lambda request: response if '"first"' in request["messages"][-1]["content"] else build_completion()
    )
    assert get_intents(predictions) == [None, "audio_stop", "audio_stop"]
    assert "1 of 3 utterances got no complete reply" in caplog.text and cause in caplog.text
    assert (requests[-1]["max_tokens"], requests[-1]["temperature"]) == (40, 0)


def test_truncated_reply_is_kept_if_higher_limit_is_rejected(run_with_server, caplog):
    def handle_request(request):
        if request["max_tokens"] > 100:
            return build_rejection("The context length is exceeded.")
        return build_completion(f"{RESPONSE} This is because", "length")

    assert get_intents(run_with_server(handle_request)[0]) == ["audio_stop"] * 3
    assert "no complete reply" not in caplog.text


def test_long_prompt_falls_back_to_lower_limit(run_with_server):
    def handle_request(request):
        is_long, is_high_limit = '"second"' in request["messages"][-1]["content"], request["max_tokens"] > 100
        if is_long and is_high_limit:
            return build_rejection("The context length is exceeded.")
        return build_completion() if is_long or is_high_limit else build_completion("", "length")

    assert get_intents(run_with_server(handle_request)[0]) == ["audio_stop"] * 3


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "thinking", "thinking": []}, {"type": "text", "text": RESPONSE}],
        f'<think>Perhaps {{"intent": "alarm_set"}}</think>{RESPONSE}',
    ],
)
def test_reasoning_is_skipped(run_with_server, content):
    assert get_intents(run_with_server(lambda _: build_completion(content))[0]) == ["audio_stop"] * 3


@pytest.mark.parametrize("utterance_count", [3, 2000])
def test_initial_failures_abort_early(run_with_server, utterance_count):
    requests = []
    with pytest.raises(PPCLError, match=r"No request succeeded.*Unknown model"):
        utterances = [(str(index),) for index in range(utterance_count)]
        run_with_server(lambda request: requests.append(request) or build_rejection("Unknown model"), utterances)
    assert len(requests) < 500


@pytest.mark.parametrize(("status", "message"), [(401, "401"), (200, "not a chat completion")])
def test_server_error_is_reported_and_openai_credentials_are_not_sent(status, message, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "openai-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: openai-secret\nauthorization: openai-secret")
    monkeypatch.setenv("PPCL_API_KEY", "ppcl-key")
    header_values = set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            header_values.update(self.headers.values())
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        prompting = Prompting(tiny.EXAMPLES, 0, f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(PPCLError, match=f"{message}.*PPCL_API_KEY"):
            evaluate("model", tiny.EXAMPLES[:2], prompting=prompting)
        server.shutdown()
    assert "Bearer ppcl-key" in header_values and "openai-secret" not in str(header_values)

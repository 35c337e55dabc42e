# ruff: noqa: RUF001
"""`Predictor` with a trained model: offsets, normalization, invalid input, threads and lazy imports."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch

from axolotl_ppcl import PPCLError, Prediction, Predictor
from axolotl_ppcl.data.words import split_words
from axolotl_ppcl.inference.calibration import UNCALIBRATED, DecodingResult
from tests.support import tiny

TEXTS = [example.text for example in tiny.EXAMPLES]
REPOSITORY_ROOT = Path(__file__).parents[2]


def test_import_and_manifest_need_no_torch():
    script = """
import sys
from axolotl_ppcl import Predictor
from axolotl_ppcl.inference.manifest import load_manifest

load_manifest("tests/golden/release_0_3_0/models/chat")
print(sorted({"axolotl", "peft", "torch", "transformers"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=REPOSITORY_ROOT, text=True) == "[]\n"


def test_offsets_index_original_text(get_predictor):
    record, blank_record = get_predictor().predict(["  wake me\u00a0at eight  am this week ", " "])
    confidence = pytest.approx(1, abs=0.1)
    assert record["slots"] == [
        {"label": label, "value": value, "resolved_value": value, "start": start, "end": end, "confidence": confidence}
        for label, value, start, end in [("time", "eight  am", 13, 22), ("date", "this week", 23, 32)]
    ]
    assert 0.9 < record["confidence"] <= 1 and not record["abstain"]
    assert (blank_record["intent"], blank_record["slots"], blank_record["abstain"]) == (None, [], True)


def test_intent_ranking_is_softmax_over_intent_tokens(get_predictor):
    predictor, text = get_predictor(), "will it stop"
    backend, intents = predictor.backend, predictor.labels.intents
    token_ids = backend.codec.tokenizer.convert_tokens_to_ids([f"‹intent:{intent}›" for intent in intents])
    logits = backend.model(torch.tensor([backend.codec.encode_prompt(text.split())])).logits[0, -1, token_ids]
    expected = sorted(zip(logits.softmax(0).tolist(), intents, strict=True), reverse=True)
    [record] = predictor.predict(text)
    assert record["intent_ranking"] == [
        {"name": intent, "confidence": pytest.approx(probability, abs=1e-4)} for probability, intent in expected
    ]
    assert record["in_scope_score"] == record["confidence"]
    [free_record] = get_predictor(free=True).predict(text)
    assert (free_record["intent_ranking"], free_record["in_scope_score"]) == ([], None)


def test_ranking_of_multi_token_intents_has_only_determined_probabilities():
    """The first token selects `stop` or the prefix of two `alarm` intents, and the second selects between those."""
    names = [[None, "stop"], ["alarm_set", "alarm_remove"]]
    logits = [np.log([1, 0.2 / 0.8]), np.log([1, 0.25 / 0.75])]
    prediction = UNCALIBRATED.add_confidences(DecodingResult(Prediction((), intent="alarm_set"), logits, (), names))
    assert dict(prediction.intent_ranking) == pytest.approx({"alarm_set": 0.6, "alarm_remove": 0.2, "stop": 0.2})
    result = DecodingResult(Prediction((), intent="stop"), [np.log([0.2 / 0.8, 1])], (), names[:1])
    assert dict(UNCALIBRATED.add_confidences(result).intent_ranking) == pytest.approx({"stop": 0.8})


def test_threshold_abstains_below_in_scope_score(trained_model_directory, get_predictor):
    texts = ["no more", "will it stop the coat"]
    high_score, low_score = (record["in_scope_score"] for record in get_predictor().predict(texts))
    records = Predictor(trained_model_directory, threshold=(high_score + low_score) / 2).predict(texts)
    assert [record["abstain"] for record in records] == [False, True] and records[1]["intent"]
    with pytest.raises(PPCLError, match=r"threshold must be in \[0, 1\], got 50"):
        Predictor(trained_model_directory, threshold=50)


def test_prompt_and_parse(get_predictor):
    assert get_predictor().prompt("no  more") == "> no more\n"
    record = get_predictor().parse("no  more", "‹intent:audio_stop›‹domain:audio› no‹tag:O› more‹tag:B-time›")
    assert (record["intent"], record["slots"][0]["start"]) == ("audio_stop", 4)


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Will it rain in Rome?", "Rome"),
        ("¿WILL IT RAIN, IN “ROME”?!", "ROME"),
        ("\u200bWill It Rain In Ro\u200bme\u200b...", "Ro\u200bme"),
        ("ｗｉｌｌ ｉｔ ｒａｉｎ ｉｎ ｒｏｍｅ？", "ｒｏｍｅ"),
    ],
)
def test_text_is_normalized_before_prediction(get_predictor, text, value, free):
    predictor = get_predictor(free)
    [record] = predictor.predict(text)
    [slot] = record["slots"]
    assert (record["intent"], slot["label"], slot["value"]) == ("weather_query", "place", value)
    assert text[slot["start"] : slot["end"]] == value and record["words"] == list(split_words(text))
    assert predictor.prompt(text) == "> will it rain in rome\n"
    assert not free or predictor.parse(text, record["output"]) == record


def test_spans_index_input_words(get_predictor):
    predictor, words = get_predictor(), ("Will", ",", "it", "rain", "in", "Rome", "?")
    [prediction], [result] = predictor.answer([words]), predictor.decode_words([words])
    assert (prediction.words, prediction.spans) == (words, (("place", 5, 6),))
    assert predictor.calibration.add_confidences(result) == prediction


@pytest.mark.parametrize("release", ["release_594cffa", "release_550bd28"])
def test_format_versions_1_and_2_do_not_normalize(release):
    assert Predictor(REPOSITORY_ROOT / "tests/golden" / release / "model").prompt("Stop ５") == "> Stop ５\n"


@pytest.mark.parametrize("free", [False, True])
def test_invalid_utterance_does_not_affect_batch(get_predictor, free):
    errors = {"stop " * 300: "256 positions", "a" * 5001: "limit is 5,000", "caf\udce9": "not UTF-8", None: "a str"}
    predictor = get_predictor(free)
    records = predictor.predict([*errors, "stop " * 245, *TEXTS])
    for record, message in zip(records, errors.values(), strict=False):
        assert message in record["error"]
        assert (record["intent"], record["confidence"], record["slots"], record["abstain"]) == (None, None, [], True)
    for record, example in zip(records[5:], tiny.EXAMPLES, strict=True):
        assert (record["intent"], record["tags"], "error" in record) == (example.intent, example.tags, False)

    utterances = [("stop",) * 300, ("a" * 5001,), ("no", "more")]
    results = predictor.decode_words(utterances)
    for predictions in predictor.answer(utterances), [result.prediction for result in results]:
        assert [prediction.words for prediction in predictions] == utterances
        assert [prediction.intent for prediction in predictions] == [None, None, "audio_stop"]
        assert [bool(prediction.error) for prediction in predictions] == [True, True, False]


@pytest.mark.parametrize("free", [False, True])
def test_concurrent_calls_match_serial_calls(trained_model_directory, get_predictor, free):
    expected = list(map(get_predictor(free).predict, TEXTS))
    # A new predictor, so that the threads also fill its caches.
    predictor, switch_interval = Predictor(trained_model_directory, free=free), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(predictor.predict, TEXTS * 2)) == expected * 2
    finally:
        sys.setswitchinterval(switch_interval)


def test_predict_does_not_mutate_model(get_predictor):
    predictor, head_states = get_predictor(), []
    model = predictor.backend.model
    head = model.get_output_embeddings()

    def record_head_state(*_):
        head_states.append((dict(vars(head)), dict(head._forward_pre_hooks)))

    record_head_state()
    with model.register_forward_pre_hook(record_head_state):
        predictor.predict("no more")
    assert len(head_states) > 1 and all(state == head_states[0] for state in head_states)
    model_copy, input_ids = deepcopy(model), torch.tensor([[2, 3, 4]])
    model_copy.get_output_embeddings().weight.data.zero_()
    assert model_copy(input_ids).logits.shape[:2] == (1, 3) and not model_copy(input_ids).logits.any()
    assert model(input_ids).logits.any()

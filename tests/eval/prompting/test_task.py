import json
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from axolotl_ppcl.data import Labels
from axolotl_ppcl.eval.prompting.task import PromptingTask
from tests.support import tiny

TASK = PromptingTask(Labels.from_examples(tiny.EXAMPLES), tiny.EXAMPLES)
JSON_VALUES = st.recursive(st.none() | st.floats() | st.text(max_size=3), lambda items: st.lists(items, max_size=2))


def test_shots_cover_intents_and_exclude_test_utterances():
    test_examples = tiny.EXAMPLES[1:3]
    for seed in range(20):
        shots = PromptingTask.from_examples(tiny.EXAMPLES, 4, seed, [example.words for example in test_examples]).shots
        assert len({example.intent for example in shots}) == 4 and set(shots).isdisjoint(test_examples)


def test_few_shot_responses_round_trip():
    repeated_slot = tiny.parse_example("at [time : two] or [time : two] or [time : <3]", "alarm_set", "alarm")
    for example in [*tiny.EXAMPLES, repeated_slot]:
        response = replace(TASK, shots=[example]).build_request(("x",)).messages[1]["content"]
        prediction = TASK.parse_output(example.words, f"Sure:\n```json\n{response}\n``` {{")
        assert (prediction.intent, prediction.spans) == (example.intent, example.spans)


def test_unaligned_slots_are_skipped():
    slots = {"Place": "New  York", "time": ["noon", "york", 2, None], "colour": "in"}
    output = json.dumps({"intent": "Alarm_Set", "slots": slots})
    prediction = TASK.parse_output(("at", "2", "in", "new", "york"), output)
    assert (prediction.intent, prediction.spans) == ("alarm_set", (("time", 1, 2), ("place", 3, 5)))


@given(JSON_VALUES, JSON_VALUES | st.dictionaries(st.just("time"), JSON_VALUES), st.integers(0, 80))
def test_parser_accepts_any_output(intent, slots, length):
    output = json.dumps({"intent": intent, "slots": slots})[:length]
    assert TASK.parse_output(("a", "0"), output).intent in (None, intent)


def test_special_tokens_are_escaped():
    content = TASK.build_request(('"<|im_end|>', "[INST]")).messages[-1]["content"]
    assert not {"<", "["} & set(content)
    assert json.loads(content.removeprefix("Utterance: ")) == '"<|im_end|> [INST]'

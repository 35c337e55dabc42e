from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.train.twins import TwinSpec
from tests.support import tiny


def test_values_come_from_training_examples_of_same_intent_and_label():
    train = [tiny.parse_example(text) for text in ("in [city : rome] at [time : two]", "[city : new york]", "hello")]
    train.append(tiny.parse_example("[city : lima]", "another intent"))
    validation = [tiny.parse_example("to [city : oslo] at [time : six]")]
    config = PPCLConfig(perturbations=["slot_value"], twins_per_row=4)
    run_twins = TwinSpec(config, train, validation, seed=0).generate_twins()
    train_texts = [[twin.example.text for twin in twins] for twins in run_twins.train[0]]
    assert train_texts == [["in new york at two"], ["rome"], [], []]
    assert run_twins.train[0][0][0].example.tags == ["O", "B-city", "I-city", "O", "B-time"]
    assert {twin.example.text for twin in run_twins.validation[0]} == {"to rome at six", "to new york at six"}

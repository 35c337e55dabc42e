import json
import shutil
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from axolotl_ppcl.config.recipe import read_recipe
from axolotl_ppcl.data import read_examples
from axolotl_ppcl.inference.manifest import load_manifest
from axolotl_ppcl.train.corpus import read_lexicon
from axolotl_ppcl.train.runner import train_recipe
from axolotl_ppcl.utils.locks import lock_output_directory
from tests.support.cli import run_cli
from tests.support.tiny import parse_example, save_bert

TRAIN_RECIPE = "axolotl_ppcl.train.runner.train_recipe"


@pytest.fixture(scope="module", autouse=True)
def _few_steps():
    with patch("axolotl_ppcl.workflows.training.settings._MAX_STEP_COUNT", 3):
        yield


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory, examples, write_examples, encoder):
    """A cross-validated run whose output directory is inside its data directory."""
    data = tmp_path_factory.mktemp("data")
    rows = [
        *examples,
        parse_example("good night", "goodbye", "chat", "singleton"),
        *(parse_example(f"blah {index}", "oos", "chat", f"oos{index}") for index in range(6)),
    ]
    write_examples(data / "rows.jsonl", rows)
    arguments = ["train", data, "--out", data / "out", "--base-model", encoder]
    return SimpleNamespace(
        data=data, rows=rows, directory=data / "out", arguments=arguments, result=run_cli(*arguments)
    )


def read_report(directory):
    return json.loads((directory / "report" / "report.json").read_text())


def test_cross_validated_outputs(finished_run):
    directory, result = finished_run.directory, finished_run.result
    names = {path.name for path in directory.iterdir()} - {".lock"}
    assert names == {"model", "report", "recipe.yml", "train.log", "training.json"}
    assert not [*directory.glob("model/checkpoint-*"), *directory.glob("model/*.log")]
    assert (directory / "recipe.yml").read_text() == run_cli("init", *finished_run.arguments[1:]).stdout
    assert (directory / "model" / "README.md").is_file()

    calibration, report = load_manifest(directory / "model").calibration, read_report(directory)
    assert calibration.in_scope_threshold > 0
    assert (calibration.threshold, calibration.out_of_scope_intent) == (0, "oos")
    assert report["clean"]["model"]["rows"] == 48
    assert report["out_of_scope"]["model"]["auroc"] is not None
    assert "out-of-fold" in result.stdout
    assert "Not scored: 1 of the 55 rows" in result.stdout
    assert len(result.stderr.splitlines()) == 4


def test_output_is_not_read_as_data(finished_run):
    assert read_examples(finished_run.data) == finished_run.rows


def test_rerun_keeps_finished_directory(finished_run):
    with patch(TRAIN_RECIPE, side_effect=AssertionError):
        assert "already finished" in run_cli(*finished_run.arguments).stderr
        assert "other settings or data" in run_cli(*finished_run.arguments, "--seed", 1, status=1).stderr
    assert load_manifest(finished_run.directory / "model").calibration.in_scope_threshold > 0


def test_directory_is_protected(finished_run, tmp_path):
    data, directory = finished_run.data, finished_run.directory
    lock = lock_output_directory(directory)
    assert "is writing to it" in run_cli(*finished_run.arguments, status=1).stderr
    lock.release()
    arguments = ["train", data, "--init-from", directory / "model", "--out"]
    assert "would overwrite" in run_cli(*arguments, directory, status=1).stderr
    assert "has the data" in run_cli(*arguments, data, status=1).stderr
    (tmp_path / "recipe.yml").write_text("base_model: edited\n")
    assert "recipe.yml: `ppcl train` would overwrite" in run_cli(*arguments, tmp_path, status=1).stderr


def test_init_from_with_dev_and_test_splits(finished_run, examples, write_examples, tmp_path):
    train = [*examples, parse_example("hello there", "greet", "chat", "new")]
    write_examples(tmp_path / "data" / "train.jsonl", train)
    write_examples(tmp_path / "data" / "dev.jsonl", [replace(row, words=(*row.words, "so")) for row in examples])
    write_examples(tmp_path / "data" / "test.jsonl", [replace(row, words=(*row.words, "ok")) for row in examples[:9]])
    arguments = ["train", tmp_path / "data", "--out", tmp_path / "out", "--init-from", finished_run.directory / "model"]
    output = run_cli(*arguments).stdout
    assert "scores are on the test split" in output
    assert "Calibrated on the dev split" in output
    assert set(load_manifest(tmp_path / "out" / "model").format.labels.intents) == {row.intent for row in train}

    shutil.rmtree(tmp_path / "out" / "report")
    with patch(TRAIN_RECIPE, side_effect=AssertionError):
        assert run_cli(*arguments).stdout == output


def test_hold_out_is_not_trained_on(examples, write_examples, encoder, tmp_path):
    data = write_examples(tmp_path / "rows.jsonl", examples)
    with patch("axolotl_ppcl.workflows.training.settings._MAX_CROSS_VALIDATION_ROWS", 10):
        assert "not calibrated" in run_cli("train", data, "--out", tmp_path / "out", "--base-model", encoder).stdout
    report = read_report(tmp_path / "out")
    assert (report["clean"]["model"]["rows"], report["overlap"]["model"]["seen_rows"]) == (4, 0)
    assert "eval_loss" not in (tmp_path / "out" / "model" / "trainer_state.json").read_text()


@pytest.mark.parametrize(
    ("rows", "note"), [("hi,greet\nno,deny\n", "on the training rows"), ("hi,greet\nhey,greet\n", "out-of-fold")]
)
def test_two_rows(encoder, tmp_path, rows, note):
    (data := tmp_path / "rows.csv").write_text(f"text,intent\n{rows}")
    output = run_cli("train", data, "--out", tmp_path / "out", "--base-model", encoder).stdout
    assert note in output
    assert "not calibrated" in output


def test_failure_is_logged_without_traceback(data_path, encoder, tmp_path):
    with patch(TRAIN_RECIPE, side_effect=RuntimeError("out of memory")):
        error = run_cli("train", data_path, "--out", tmp_path, "--base-model", encoder, status=1).stderr
    assert "RuntimeError: out of memory" in error
    assert "Traceback" not in error
    assert "Traceback" in (tmp_path / "train.log").read_text()


def test_log_excludes_its_rows_from_noisy_sets(examples, write_examples, encoder, tmp_path):
    data, log = write_examples(tmp_path / "rows.jsonl", examples), tmp_path / "log.csv"
    log.write_text("clean,text\nStop please,top please\nstop now,stop no\nsome other text,sum other text\n")
    arguments = ["train", data, "--pairs", log, "--out", tmp_path / "out", "--base-model", encoder]
    assert "typo: 46 twins" in run_cli(*arguments).stdout
    report = read_report(tmp_path / "out")
    assert report["clean"]["model"]["rows"] == 48
    assert "2 rows are left out" in report["notes"]["typo"]
    assert [report["trained_on"][kind]["model"] for kind in ("typo", "abbreviation")] == ["partly", "no"]
    result = run_cli("eval", tmp_path / "out" / "model", "--data", data, "--pairs", log, "--out", tmp_path / "eval")
    assert "log: 0 twins" in result.stdout
    assert "already finished" in run_cli(*arguments).stderr
    log.write_text(log.read_text().replace("some other", "an other"))
    assert "other settings or data (ppcl)" in run_cli(*arguments, status=1).stderr


def test_init_from_without_held_out_rows_inherits_calibration(finished_run, tmp_path):
    previous = finished_run.directory / "model"
    assert "inherited" in run_cli("train", finished_run.data, "--init-from", previous, "--out", tmp_path).stdout
    assert load_manifest(tmp_path / "model").calibration == load_manifest(previous).calibration


def test_folds_get_lookups_and_regexes_identify_run(encoder, tmp_path):
    content = "nlu:\n- intent: fly\n  examples: |\n    - to [Rome](city)\n    - via [Bath](city)\n"
    content += "- lookup: city\n  examples: |\n    - Oslo\n- regex: city\n  examples: |\n    - Bergen\n"
    (data := tmp_path / "nlu.yml").write_text(content)
    arguments, listed_values = ["train", data, "--out", tmp_path / "out", "--base-model", encoder], []

    def record_values(recipe_path, on_step):
        listed_values.append(read_lexicon(read_recipe(recipe_path)).values)
        train_recipe(recipe_path, on_step)

    with patch(TRAIN_RECIPE, record_values):
        run_cli(*arguments)
    assert listed_values == [{"city": ("Oslo",)}] * 3
    data.write_text(content.replace("Bergen", "Bonn"))
    assert "slot value lists" in run_cli(*arguments, status=1).stderr

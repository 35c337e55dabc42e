"""Compare the files that this code writes with those that earlier releases wrote from the same inputs.

These tests use only released interfaces, so a refactoring must pass them unchanged.
"""

import gc
import hashlib
import json
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from axolotl_ppcl.cli import main

GOLDEN_DIRECTORY = Path(__file__).parent
RELEASE_0_2_0 = GOLDEN_DIRECTORY / "release_550bd28"
RELEASE_0_3_0 = GOLDEN_DIRECTORY / "release_0_3_0"
COMMANDS = yaml.safe_load((GOLDEN_DIRECTORY / "inputs/commands.yml").read_text(encoding="utf-8"))

# Key paths whose values may change: library versions, messages, and the hash of a file that holds floats.
VARIABLE_VALUES = re.compile(r"/(versions/.+|notes/.+|audit/notes/\d+|audit/summary/\d+/(finding|advice)|row_files/.+)")
# Transformers decides the keys of a base model's config. Two of them show that it is stored.
IGNORED_KEYS = re.compile(r"/base_model/config/(?!model_type$|vocab_size$).+")
KEYS_ADDED_IN_0_4_0 = re.compile(
    r"^/(comparison|trained_on)(/|$)|"
    r"^/\d+/(intent_ranking|in_scope_score|slots/\d+/resolved_value)|^/calibration/(in_scope_threshold|out_of_scope_intent)"
)


def read_json(path):
    text = Path(path).read_text(encoding="utf-8")
    return parse_json_lines(text) if Path(path).suffix == ".jsonl" else json.loads(text)


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def flatten_json(value, key_path=""):
    """Map each key path, such as `/labels/slots/0`, to its scalar value or to a description of its container."""
    if isinstance(value, dict):
        flattened, children = {key_path: "<object>"}, value.items()
    elif isinstance(value, list):
        flattened, children = {key_path: f"<array of {len(value)}>"}, enumerate(value)
    else:
        return {key_path: f"<{type(value).__name__}>" if VARIABLE_VALUES.fullmatch(key_path) else value}
    for key, child in children:
        if not IGNORED_KEYS.fullmatch(child_path := f"{key_path}/{key}"):
            flattened |= flatten_json(child, child_path)
    return flattened


def is_same_value(actual, expected):
    if type(actual) is not type(expected):
        return False
    return actual == (pytest.approx(expected, rel=1e-3, abs=1e-3) if isinstance(expected, float) else expected)


def apply_0_3_0_changes(actual, expected, file_name):
    """Update `expected`, a flattened file of 0.2.0, with the changes of 0.3.0. Quotations are from CHANGELOG.md."""
    # "Intervals of no width are widened."
    for lower_path in [path for path in expected if re.search(r"/intervals/\w+/0$", path)]:
        upper_path = lower_path.removesuffix("0") + "1"
        if expected[lower_path] == pytest.approx(expected[upper_path]):
            value, _ = expected.pop(lower_path), expected.pop(upper_path)
            assert actual[lower_path] - 1e-9 <= value <= actual[upper_path] + 1e-9, lower_path
            assert actual[lower_path] < actual[upper_path], lower_path
    # With `--free`, an unterminated output is truncated at its row's length limit. 0.2.0 used the batch's longest.
    for path in [path for path in expected if re.fullmatch(r"/predictions/.+/output", path)]:
        if actual.get(path) and expected[path].startswith(actual[path]):
            expected[path] = actual[path]


def assert_matches_release(actual, release, file_name):
    """`actual` must have the key paths and values of `file_name`. It may have more keys than a file of 0.2.0."""
    actual, expected = flatten_json(actual), flatten_json(read_json(release / file_name))
    if release == RELEASE_0_2_0:
        apply_0_3_0_changes(actual, expected, file_name)
    if file_name.endswith("ppcl.json"):
        expected["/format_version"] = 4
    new_paths = [path for path in actual if release != RELEASE_0_2_0 and not KEYS_ADDED_IN_0_4_0.search(path)]
    key_paths = [*expected, *new_paths]
    values = {path: (actual.get(path, "<missing>"), expected.get(path, "<missing>")) for path in key_paths}
    differences = {path: pair for path, pair in values.items() if not is_same_value(*pair)}
    assert not differences, f"{release.name}/{file_name}: key paths with their (actual, expected) values"


def run_ppcl(command, standard_input=None):
    result = CliRunner().invoke(main, shlex.split(command), input=standard_input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_output(output_name):
    """Run the command that wrote `output_name` for the releases, and return the path of its output."""
    output_path = f"outputs/{output_name}"
    Path(output_path).parent.mkdir(parents=True, exist_ok=True)
    run_ppcl(f"{COMMANDS[output_name]} --out {output_path}")
    return output_path


def predict_utterances(model_name):
    return parse_json_lines(run_ppcl(f"predict models/{model_name}", Path("utterances.txt").read_bytes()))


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    """A copy of inputs/. Recipes and commands use relative paths, since paths are stored and hashed."""
    monkeypatch.chdir(shutil.copytree(GOLDEN_DIRECTORY / "inputs", tmp_path / "inputs"))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("PPCL_CACHE", str(tmp_path / "cache"))
    yield
    sys.modules.pop("custom_kind", None)


@pytest.fixture(params=[RELEASE_0_2_0, RELEASE_0_3_0], ids=lambda release: release.name)
def release(request, _working_directory):
    """A release's directory. Its models are copied to the working directory."""
    for name in ("models", "study"):
        shutil.copytree(request.param / name, name)
    return request.param


@pytest.fixture
def train_recipe(monkeypatch):
    """A function that trains a recipe in this process."""
    from accelerate.state import AcceleratorState
    from axolotl.cli.args import TrainerCliArgs
    from axolotl.cli.config import load_cfg
    from axolotl.cli.train import do_train

    # The default perturbations need WordNet and the default `bertscore_model`, for which a directory can substitute.
    monkeypatch.setenv("PPCL_WORDNET", "wordnet")
    shutil.copytree("encoder", "FacebookAI/roberta-large")
    # Axolotl calls `gc.collect` several times a run, which would scan every imported module.
    gc.freeze()
    interrupt_handler = signal.getsignal(signal.SIGINT)
    yield lambda name: do_train(load_cfg(f"recipes/{name}.yml"), TrainerCliArgs())
    signal.signal(signal.SIGINT, interrupt_handler)
    AcceleratorState._reset_state()


@pytest.mark.parametrize("output_name", [name for name in COMMANDS if name.endswith(".jsonl")])
def test_convert_and_perturb_write_identical_rows(output_name):
    output_path = write_output(output_name)
    for release in (RELEASE_0_2_0, RELEASE_0_3_0):
        assert read_json(output_path) == read_json(release / output_path), release.name


@pytest.mark.parametrize("model_name", ["full", "chat", "lora"])
def test_stored_model_gives_stored_predictions(release, model_name):
    assert_matches_release(predict_utterances(model_name), release, f"outputs/predictions/{model_name}.jsonl")


def test_stored_calibration_gives_stored_predictions(release):
    shutil.copy(release / "outputs/calibrated_ppcl.json", "models/full/ppcl.json")
    assert_matches_release(predict_utterances("full"), release, "outputs/predictions/calibrated.jsonl")


@pytest.mark.parametrize("output_name", ["eval", "eval_overlap"])
def test_eval_writes_stored_report(release, output_name):
    report_path = f"{write_output(output_name)}/report.json"
    assert_matches_release(read_json(report_path), release, report_path)


def test_audit_writes_stored_report_rows_and_calibration(release):
    output_directory = write_output("audit")
    row_files = ["suspects.jsonl", "failures.jsonl", "training_twins.jsonl"]
    for name in ["report.json", *row_files]:
        assert_matches_release(read_json(f"{output_directory}/{name}"), release, f"{output_directory}/{name}")
    assert read_json(f"{output_directory}/report.json")["row_files"] == {
        name: hashlib.sha256(Path(output_directory, name).read_bytes()).hexdigest() for name in row_files
    }
    assert_matches_release(read_json("models/full/ppcl.json"), release, "outputs/calibrated_ppcl.json")


def test_sweep_accepts_finished_trials_and_writes_stored_scores(release):
    Path("study/sweep/sweep.json").unlink()
    run_ppcl("sweep recipes/sweep.yml")
    assert not list(Path("study").rglob("train.log"))
    assert_matches_release(read_json("study/sweep/sweep.json"), release, "study/sweep/sweep.json")


@pytest.mark.parametrize("recipe_name", ["defaults", "chat", "options", "pairs", "lora", "group_dro"])
def test_training_writes_stored_hashes_and_format(train_recipe, recipe_name):
    """`chat` also sets every option to its default. Defaults are left out of the hash, so it detects a changed one."""
    output_directory = f"models/{recipe_name}"
    train_recipe(recipe_name)
    for release in (RELEASE_0_2_0, RELEASE_0_3_0):
        assert read_json(f"{output_directory}/training.json") == read_json(release / output_directory / "training.json")
        assert_matches_release(read_json(f"{output_directory}/ppcl.json"), release, f"{output_directory}/ppcl.json")
    rows_path = f"{output_directory}/_training_rows.json"
    assert read_json(rows_path) == read_json(RELEASE_0_3_0 / rows_path)


def test_group_dro_checkpoint_has_stored_group_weights(train_recipe):
    train_recipe("group_dro")
    state_path = "models/group_dro/checkpoint-2/trainer_state.json"
    actual = read_json(state_path)["stateful_callbacks"]["GroupWeights"]
    for release in (RELEASE_0_2_0, RELEASE_0_3_0):
        expected = read_json(release / state_path)["stateful_callbacks"]["GroupWeights"]
        assert actual == {group: pytest.approx(values, rel=1e-4) for group, values in expected.items()}

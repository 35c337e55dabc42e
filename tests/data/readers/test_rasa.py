"""Rasa NLU files and projects."""

import pytest
from click.testing import CliRunner

from axolotl_ppcl import read_examples
from axolotl_ppcl.cli import main
from tests.support.files import get_slots, write_file

NLU = "nlu:\n- intent: i\n  examples: |\n    - "


def test_project_with_roles_groups_and_synonyms(tmp_path):
    line = '[Rome]{"entity": "city", "role": "from", "value": "ROM"} to [Oslo][{"entity": "city", "group": 2}] [a: b]'
    write_file(
        tmp_path, "data/nlu/trips.yaml", f"nlu:\n- intent: faq/trip+book\n  examples: |\n    # note\n    - {line}\n"
    )
    write_file(tmp_path, "data/stories.yml", "stories: []\n")
    write_file(tmp_path, "endpoints.yml", "nlu:\n  url: somewhere\n")
    write_file(tmp_path, "results/report.json", "{}")
    write_file(tmp_path, ".venv/nlu.yml", NLU + "ignored")
    [example] = read_examples(tmp_path)
    assert (example.intent, get_slots(example)) == ("faq/trip+book", [("city.from", "Rome"), ("city#2", "Oslo")])
    assert example.origin.endswith("trips.yaml:5") and example.text.endswith("[ a : b ]")


@pytest.mark.parametrize("source", ["", "data", "data/nlu/faq/a.yml"])
def test_project_language_is_locale(tmp_path, write_example_file, source):
    write_example_file("data/nlu/faq/a.yml")
    write_file(tmp_path, "config.yml", "\ufefflanguage: no  # Norwegian\npipeline:\n")
    assert read_examples(tmp_path / source)[0].locale == "no"


def test_intent_without_examples_is_logged_and_skipped(tmp_path):
    path = write_file(tmp_path, "a.yml", NLU + "hi\n- intent: later\n")
    result = CliRunner().invoke(main, ["check", str(path)])
    assert result.exit_code == 0 and "a.yml:5: the intent 'later' has no examples" in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("a.yml", NLU + "to [Oslo] (city)", ":4: .* a space"),
        ("a.yml", "nlu:\n- intent: i\n    - hi\n", ":2: expected one"),
        ("a.yml", "nlu:\n- intent: i\n  example: hi\n", ":2: expected one"),
        ("a.yml", "nlu:\n- intent: i\n  examples: |\n    - a\n    b\n", ":5: this is not an example"),
        ("a.yml", "nlu:\n- intent: i\n  examples: >\n    - a\n    - b\n", ":3: this is not an example"),
        ("a.yml", "nlu:\n- intnet: i\n  examples: |\n    - a\n", ":2: expected one `- intent"),
        ("a.yml", "nlu:\n- intent: i\n  examples: |\n    - [a]{entity: b}\n", ":4: {entity: b} is not JSON"),
        ("a.yml", "nlu:\n- intent: i\n\texamples: a\n", ":3: .*Correct the YAML"),
        ("a.yml", "stories: []\n", ".*there is no `nlu:` list"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_error_has_line_and_cause(assert_rejected, name, content, pattern):
    assert_rejected(name, content, pattern)

from axolotl_ppcl import read_examples
from axolotl_ppcl.utils.atomic import write_json_lines
from tests.support import tiny
from tests.support.cli import run_cli


def test_perturb_reports_twin_counts(data_path, tmp_path):
    result = run_cli("perturb", data_path, "--kind", "oronym", "--min-bertscore", 0, "--out", tmp_path / "twins.jsonl")
    assert "Wrote 6 twins" in result.stderr and "2 of 8 rows have no twin" in result.stderr


def test_kind_mapping_overrides_options(data_path, tmp_path):
    options = ["--kind", "{kind: typo, max_words: 1}", "--max-words", 9, "--twins-per-row", 2]
    run_cli("perturb", data_path, *options, "--out", tmp_path / "twins.jsonl")
    twins = read_examples(tmp_path / "twins.jsonl")
    source_words = {example.id: set(example.words) for example in tiny.EXAMPLES}
    assert len(twins) == 16
    assert all(len(set(twin.words) - source_words[twin.source_id]) <= 1 for twin in twins)


def test_perturb_reports_rejection_reasons(tmp_path):
    write_json_lines(tmp_path / "rows.jsonl", [{"text": "no", "intent": "deny"}])
    result = run_cli("perturb", tmp_path / "rows.jsonl", "--kind", "typo", "--out", tmp_path / "twins.jsonl")
    assert "almost none, because: no word has 4 letters or more" in result.stderr


def test_perturb_rejects_unknown_kind(data_path, tmp_path):
    result = run_cli("perturb", data_path, "--kind", "tpyo", "--out", tmp_path / "twins.jsonl", status=1)
    assert "there is no kind 'tpyo'" in result.stderr


def test_listed_values_feed_slot_value_twins(tmp_path):
    (path := tmp_path / "nlu.yml").write_text(
        'nlu:\n- intent: fly\n  examples: |\n    - to [Rome]{"entity": "city", "role": "to"}\n'
        "- lookup: city\n  examples: |\n    - New York\n- synonym: Rome\n  examples: |\n    - Roma\n"
    )
    run_cli("perturb", path, "--kind", "slot_value", "--twins-per-row", 9, "--out", tmp_path / "twins.jsonl")
    tags_by_text = {twin.text: twin.tags for twin in read_examples(tmp_path / "twins.jsonl")}
    assert tags_by_text == {"to New York": ["O", "B-city.to", "I-city.to"], "to Roma": ["O", "B-city.to"]}


def test_pairs_option_supplies_table(data_path, tmp_path):
    (log := tmp_path / "log.csv").write_text("clean,text,intent\nrain in [rome](place),rain in roam,weather_query\n")
    command = ["perturb", data_path, "--out", tmp_path / "twins.jsonl", "--kind"]
    run_cli(*command, "noisy_channel", "--pairs", log)
    assert read_examples(tmp_path / "twins.jsonl")
    run_cli(*command, "pairs", "--pairs", log)
    [twin] = read_examples(tmp_path / "twins.jsonl")
    assert (twin.text, twin.tags) == ("rain in roam", ["O", "O", "B-place"])
    assert "Add --pairs" in run_cli(*command, "noisy_channel", status=2).stderr
    assert "No kind reads --pairs" in run_cli(*command, "typo", "--pairs", log, status=2).stderr

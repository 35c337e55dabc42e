import re

from tests.support.cli import run_cli


def test_check_reports_all_findings(tmp_path):
    train_path, test_path = tmp_path / "train.csv", tmp_path / "test.csv"
    train_path.write_text("msg,intent\nhi,greet\nHi,bye\n[un](x)do,undo\nat [six](time),\n" + "yes,affirm\n" * 5)
    test_path.write_text("msg,intent\nYES,affirm\nat [six](time),alarm\n")
    output = run_cli("check", test_path, train_path, "--column", "text=msg", status=1).stdout
    assert re.search(r"train +7 +3 +0 +0 +0 +1\ntest +2 +2 +0 +1 +1 +2\n", output)
    assert "rows: 2\n  intent 'bye': 1\n  intent 'greet': 1\n" in output
    assert "lacks: 2\n  intent 'alarm': 1 in test\n  slot 'time': 1 in test\n" in output
    assert f"labels: 1\n  'hi': 'greet' at {train_path}:2; 'bye' at {train_path}:3\n" in output
    assert "train and test share 1, such as 'YES'" in output
    assert f"Bad rows: 2\n  {train_path}:4: the x slot 'un'" in output
    assert f"{train_path}:5: the intent is empty" in output
    assert "Bad rows: none" in run_cli("check", test_path, "--column", "text=msg").stdout


def test_check_reports_labels_that_differ_in_case_or_punctuation(tmp_path):
    (path := tmp_path / "rows.csv").write_text("text,intent\na,Pay bill\nb,pay_bill\nc,pay\n")
    assert "punctuation: 1\n  intent 'Pay bill', 'pay_bill'\n" in run_cli("check", path).stdout


def test_column_without_field_is_usage_error(data_path):
    assert "such as text=msg" in run_cli("check", data_path, "--column", "msg", status=2).stderr


def test_check_reports_slot_value_lists(tmp_path):
    blocks = [
        ("intent: fly", "to [NYC](city:New York)"),
        ("lookup: city", "Oslo"),
        ("lookup: town", "Bath"),
        ("synonym: New York", "big apple"),
        ("synonym: savings", "pink pig"),
        ("regex: city", "[a-"),
    ]
    path = tmp_path / "nlu.yml"
    path.write_text("nlu:\n" + "".join(f"- {header}\n  examples: |\n    - {text}\n" for header, text in blocks))
    output = run_cli("check", path, status=1).stdout
    assert "lists: 3\n  any slot: synonyms 2\n  'city': values 1, synonyms 1\n  'town': values 1\n" in output
    assert "no slot: 2\n  'town': no training row has this slot\n  synonyms of 'savings'" in output
    assert f"Bad list entries: 1\n  {path}:19: the regex '[a-' is invalid" in output


def test_check_describes_log_of_corrections(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "reference,hypothesis\nrain in Rome,rain in roam\nto rome,to roam\nstop,uh stop\nno more,\nGo,go\n,what\n"
    )
    output = run_cli("check", path, status=1).stdout
    assert "Rows: 5\nHypotheses: 5, of which 4 differ" in output
    assert "Word error rate: 55.6% (5 errors in 9 clean words)\n  substitutions: 2 (40.0% of errors)" in output
    assert "deletions: 2 (40.0% of errors)\n  insertions: 1 (20.0% of errors)" in output
    assert "first: 3\n  rome -> roam: 2\n  (nothing) -> uh: 1\n  no more -> (nothing): 1\n" in output
    assert f"Bad rows: 1\n  {path}:7: the clean text is empty" in output


def test_unrelated_reference_column_is_not_a_log(tmp_path):
    (path := tmp_path / "rows.csv").write_text("text,intent,reference\nhello,greet,#4711\n")
    assert run_cli("check", path).stdout.startswith("Split")

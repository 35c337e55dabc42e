from types import SimpleNamespace

from axolotl_ppcl.workflows.study import Study
from tests.support.cli import run_cli


def test_demo_runs_study_of_its_recipe(tmp_path, monkeypatch):
    def run_study(study, launcher_options):
        assert (study.recipe_path, launcher_options) == (tmp_path / "demo.yml", ())
        return SimpleNamespace(format_table=lambda: "table")

    monkeypatch.setattr(Study, "run", run_study)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    result = run_cli("demo", "--out", tmp_path)
    assert result.stdout == "table\n"
    assert "synthetic" in result.stderr and f"Report: {tmp_path / 'report/report.html'}" in result.stderr

import json
import math

from axolotl_ppcl.workflows.sweep_results import SweepResults, TrialResult


def test_results_round_trip_in_ranked_order(tmp_path):
    clean, overrides = {"exact_match": 1.0}, {"max_grad_norm": math.inf}
    results = SweepResults(trials=[])
    for name, exact_match in [("worst", 0.5), ("best", 1.0), ("no twins", None)]:
        report = {"clean": {"model": clean}, "perturbed": {"typo": {"model": {"perturbed_exact_match": exact_match}}}}
        results = results.add_trial(TrialResult.from_report(name, overrides, report))
    results.save(tmp_path / "sweep.json")

    content = json.loads((tmp_path / "sweep.json").read_text())
    assert [trial["name"] for trial in content["trials"]] == ["best", "no twins", "worst"]
    assert content["trials"][-1] == {
        "name": "worst",
        "changes": overrides,
        "mean_exact_match": 0.75,
        "clean": clean,
        "perturbed": {"typo": {"perturbed_exact_match": 0.5}},
    }
    assert SweepResults.load(tmp_path / "sweep.json") == results

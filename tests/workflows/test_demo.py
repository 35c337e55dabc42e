from axolotl_ppcl.workflows.demo import write_demo
from axolotl_ppcl.workflows.study import Study


def test_demo_has_held_out_test_split_and_quotes_paths(tmp_path):
    study = Study(write_demo(tmp_path / "a: {b}"))
    assert study.directory == tmp_path / "a: {b}"
    assert study.test
    assert {example.words for example in study.test}.isdisjoint(example.words for example in study.train)

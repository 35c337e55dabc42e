import pickle
import sys

import pytest

from axolotl_ppcl import PPCLError, make_twins
from axolotl_ppcl.config.ppcl import PPCLConfig
from axolotl_ppcl.perturb import TwinGenerator
from tests.support import tiny
from tests.support.perturb import collect_twin_texts


def reverse_letters(words, rng):
    return " ".join(word[::-1] for word in words)


def raise_index_error(words, rng):
    return words[99]


def test_dotted_path_and_string_output():
    assert collect_twin_texts(f"{__name__}.reverse_letters", tiny.parse_example("at [five](time)"), 1) == {"ta evif"}


def test_function_error_reports_file_and_line():
    message = r"example 1: .*raise_index_error failed on this row with IndexError.*test_custom\.py:\d+"
    with pytest.raises(PPCLError, match=message):
        make_twins(tiny.EXAMPLES, f"{__name__}:raise_index_error")


def test_import_follows_validation_and_is_logged_once(tmp_path, monkeypatch, caplog):
    (tmp_path / "lazy_kind.py").write_text("def append_mark(words, rng):\n    return [*words, '!']\n")
    monkeypatch.syspath_prepend(tmp_path)
    kind = "lazy_kind:append_mark"
    PPCLConfig(perturbations=[kind])
    for invalid_spec in [{"typo": {"max_words": 0}}, {"pairs": str(tmp_path / "missing.csv")}]:
        with pytest.raises(PPCLError):
            TwinGenerator(tiny.EXAMPLES, [kind, invalid_spec])
    assert "lazy_kind" not in sys.modules
    with caplog.at_level("INFO", "axolotl_ppcl"):
        assert all(make_twins(tiny.EXAMPLES, kind, f"{kind}+casing"))
    assert caplog.text.count(f"Importing the perturbation kind {kind}") == 1


def test_import_error_is_reported(tmp_path, monkeypatch):
    (tmp_path / "failing_kind.py").write_text("1 / 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PPCLError, match=r"cannot import this kind \(ZeroDivisionError"):
        TwinGenerator(tiny.EXAMPLES, ["failing_kind:append_mark"])


def test_lambda_kind_pickles(tmp_path, monkeypatch):
    (tmp_path / "lambda_kind.py").write_text("append_mark = lambda words, rng: [*words, '!']\n")
    monkeypatch.syspath_prepend(tmp_path)
    generator = TwinGenerator(tiny.EXAMPLES, ["lambda_kind:append_mark"])
    expected = list(generator.generate_twins(tiny.EXAMPLES))
    assert list(pickle.loads(pickle.dumps(generator)).generate_twins(tiny.EXAMPLES)) == expected

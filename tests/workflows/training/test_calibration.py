import numpy as np
import pytest

from axolotl_ppcl.workflows.training.calibration import choose_in_scope_threshold

IN_SCOPE_SCORES = np.linspace(0.5, 1, 100).tolist()


@pytest.mark.parametrize("out_of_scope_scores", [[], [0.9] * 3])
def test_threshold_keeps_in_scope_recall(out_of_scope_scores):
    threshold = choose_in_scope_threshold(IN_SCOPE_SCORES, out_of_scope_scores)
    assert sum(score >= threshold for score in IN_SCOPE_SCORES) in (95, 96)


def test_threshold_maximizes_balanced_accuracy():
    assert choose_in_scope_threshold(IN_SCOPE_SCORES, [0.3] * 20) == pytest.approx(0.4)
    assert 0.6 < choose_in_scope_threshold(IN_SCOPE_SCORES, [0.6] * 20) < 0.61


def test_threshold_is_not_negative():
    assert choose_in_scope_threshold([-1.0] * 50 + IN_SCOPE_SCORES, []) == 0

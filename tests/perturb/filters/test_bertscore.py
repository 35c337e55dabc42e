import shutil
from contextlib import chdir

import pytest
from bert_score import BERTScorer
from transformers import AutoTokenizer, RobertaTokenizer

from axolotl_ppcl import PPCLError
from axolotl_ppcl.perturb.filters import bertscore
from axolotl_ppcl.perturb.filters.bertscore import BertScorer
from tests.support.perturb import ENCODER_FAMILIES, TEXT_PAIRS, compute_bertscores, save_encoder_family


@pytest.mark.parametrize("family", ENCODER_FAMILIES)
def test_scores_match_bert_score_package(tmp_path, family):
    directory = save_encoder_family(tmp_path / family, family)
    # bert-score recognizes T5 by `t5` anywhere in the path.
    with chdir(tmp_path):
        reference = BERTScorer(model_type=family, num_layers=1)
    if isinstance(reference._tokenizer, RobertaTokenizer):
        # bert-score passes this option on each call, where transformers 5 ignores it.
        reference._tokenizer = AutoTokenizer.from_pretrained(directory, add_prefix_space=True)
    pairs = [*TEXT_PAIRS, ("stop it", f"stop {reference._tokenizer.sep_token or ''} it now")]
    # Scored one at a time, since bert-score's padding acts as a token of similarity 0.
    expected = [reference.score([candidate], [source], batch_size=1)[2].item() for source, candidate in pairs]
    assert compute_bertscores(directory, pairs) == pytest.approx(expected, abs=1e-5)


def test_scores_near_threshold_use_float32(encoder_directory, monkeypatch):
    monkeypatch.setattr(bertscore, "has_bf16", lambda device: True)
    expected = compute_bertscores(encoder_directory, TEXT_PAIRS)
    [scores] = BertScorer(str(encoder_directory), 1, threshold=expected[0])(TEXT_PAIRS)
    errors = [abs(scores[pair] - score) for pair, score in zip(TEXT_PAIRS, expected, strict=True)]
    assert errors[0] <= 1e-6 < max(errors) <= 5e-3


def test_layer_out_of_range_is_rejected(encoder_directory):
    with pytest.raises(PPCLError, match="has no layer 3"):
        BertScorer(str(encoder_directory), 3)


def test_directory_name_does_not_select_architecture(encoder_directory, tmp_path):
    copy_directory = shutil.copytree(encoder_directory, tmp_path / "checkpoint5")
    assert compute_bertscores(copy_directory, TEXT_PAIRS) == compute_bertscores(encoder_directory, TEXT_PAIRS)

import pickle

from axolotl_ppcl.perturb.filters.bertscore import BertScorer
from axolotl_ppcl.perturb.filters.semantic import SemanticFilter
from tests.support import tiny
from tests.support.perturb import TEXT_PAIRS, create_bertscore_config


def test_cache_is_keyed_by_settings_and_weights(tmp_path, cache_directory, monkeypatch):
    config = create_bertscore_config(tiny.save_encoder(tmp_path / "encoder"))
    scores = SemanticFilter(config).bertscore_cache(TEXT_PAIRS)
    with monkeypatch.context() as patch:
        patch.delattr(BertScorer, "__init__")
        assert SemanticFilter(config).bertscore_cache(TEXT_PAIRS) == scores
    assert SemanticFilter(config.model_copy(update={"bertscore_layer": 2})).bertscore_cache(TEXT_PAIRS) != scores
    tiny.save_encoder(tmp_path / "encoder", seed=1)
    assert SemanticFilter(config).bertscore_cache(TEXT_PAIRS) != scores


def test_pickle_excludes_loaded_model(encoder_directory, cache_directory):
    cache = SemanticFilter(create_bertscore_config(encoder_directory)).bertscore_cache
    cache(TEXT_PAIRS[:1])
    assert b"BertScorer" not in pickle.dumps(cache)
    assert pickle.loads(pickle.dumps(cache))(TEXT_PAIRS) == cache(TEXT_PAIRS)

"""Loading a trained model's tokenizer."""

from transformers import AutoTokenizer, PreTrainedTokenizerBase

from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.modeling.loading import wrap_model_loading
from axolotl_ppcl.utils.errors import PPCLError


def load_tokenizer(model_name: str, manifest: ModelManifest, trust_remote_code: bool) -> PreTrainedTokenizerBase:
    """Raise `PPCLError` unless the tokenizer has the vocabulary that `manifest` records."""
    with wrap_model_loading(model_name):
        tokenizer = AutoTokenizer.from_pretrained(model_name, trust_remote_code=trust_remote_code)
    if manifest.vocabulary:
        is_match = manifest.vocabulary.matches_tokenizer(tokenizer)
    else:
        # Without its files, transformers builds a tokenizer that has only special tokens.
        is_match = len(tokenizer.get_added_vocab()) < len(tokenizer) <= manifest.vocab_size
    if not is_match:
        raise PPCLError(
            f"{model_name}: the tokenizer is not the one that this model was trained with. Restore its tokenizer files."
        )
    return tokenizer

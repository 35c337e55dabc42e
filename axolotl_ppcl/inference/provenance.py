"""What a model's weights depend on: its tokenizer's vocabulary and, for an adapter, its base model."""

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self

from axolotl_ppcl.modeling.hub import find_cached_commit

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase


@dataclass(frozen=True)
class VocabularyFingerprint:
    """The hash of a tokenizer's first `size` tokens. The tokenizer still matches after more tokens are appended."""

    size: int
    sha256: str

    @classmethod
    def from_tokenizer(cls, tokenizer: "PreTrainedTokenizerBase", max_size: int | None = None) -> Self:
        size = len(tokenizer) if max_size is None else min(max_size, len(tokenizer))
        return cls(size, sha256(json.dumps(tokenizer.convert_ids_to_tokens(list(range(size)))).encode()).hexdigest())

    def matches_tokenizer(self, tokenizer: "PreTrainedTokenizerBase") -> bool:
        return self.from_tokenizer(tokenizer, self.size) == self


@dataclass(frozen=True)
class AdapterBase:
    """The base model that an adapter was trained on."""

    # A directory or Hub id.
    name: str
    # The Hub commit, since a branch or a tag can move. None for a directory.
    revision: str | None
    # The text model's config as it was trained, after overrides such as `overrides_of_model_config`.
    config: dict[str, Any]

    @classmethod
    def from_model(cls, model: "PreTrainedModel", name: str, revision: str | None = None) -> Self:
        """Describe `model`, which was loaded from `name` at the branch, tag or commit `revision`."""
        config = json.loads(model.config.get_text_config().to_json_string())
        return cls(name, find_cached_commit(name, revision) or revision, config)

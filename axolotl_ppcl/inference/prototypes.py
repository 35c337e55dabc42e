"""Cluster centres of the training examples' embeddings. An utterance that is far from all of them is out of scope."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from axolotl_ppcl.modeling.hub import find_model_file
from axolotl_ppcl.utils.errors import PPCLError

PROTOTYPES_FILE_NAME = "prototypes.safetensors"
_TENSOR_NAME = "prototypes"


@dataclass(frozen=True, eq=False)
class Prototypes:
    # [prototype_count, hidden_size] Unit vectors.
    vectors: np.ndarray

    @classmethod
    def load(cls, model: str | Path, hidden_size: int) -> Self | None:
        """Return None for a model without prototypes, such as a checkpoint."""
        if (path := find_model_file(model, PROTOTYPES_FILE_NAME)) is None:
            return None
        try:
            vectors = load_file(path)[_TENSOR_NAME]
            return cls(vectors.reshape(len(vectors), hidden_size))
        except (SafetensorError, KeyError, ValueError) as error:
            raise PPCLError(f"{path}: this file is damaged ({error}). Restore it, or train the model again.") from None

    def save(self, directory: Path) -> None:
        save_file({_TENSOR_NAME: self.vectors}, directory / PROTOTYPES_FILE_NAME)

    def compute_similarity(self, embedding: np.ndarray) -> float:
        """Return the cosine similarity of `embedding`, of shape [hidden_size], to the nearest prototype."""
        return float((self.vectors @ embedding).max() / np.linalg.norm(embedding))

"""The engines that run a model. Each is imported only when a model needs it."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

from axolotl_ppcl.data.words import Words
from axolotl_ppcl.inference.calibration import DecodingResult
from axolotl_ppcl.inference.manifest import ModelManifest
from axolotl_ppcl.modeling.distributed import DistributedContext
from axolotl_ppcl.prompt_strategies import ModelFormat
from axolotl_ppcl.prompt_strategies.tagger import Format as TaggerFormat
from axolotl_ppcl.utils.errors import PPCLError


class Backend(Protocol):
    """Decodes utterances that are normalized, distinct and not empty. Threads may share one."""

    @property
    def format(self) -> ModelFormat: ...

    def plan_batches(self, utterances: Collection[Words], distributed: DistributedContext) -> list[list[Words]]:
        """Group `utterances` into batches that fit in memory, identically on every rank and for any input order."""

    def decode_batch(self, batch: Sequence[Words], intent_only: bool) -> list[DecodingResult]:
        """Return one result for each utterance of `batch`."""


def load_backend(
    model: str | Path,
    manifest: ModelManifest,
    *,
    free: bool,
    batch_size: int | None,
    device: str | None,
    trust_remote_code: bool,
) -> Backend:
    """Open the model that `manifest` describes. The keyword arguments are those of `Predictor`."""
    if isinstance(manifest.format, TaggerFormat):
        if free:
            raise PPCLError(f"{model}: this model is a tagger, which generates no text. Remove --free.")
        from .tagger import TaggerBackend

        return TaggerBackend.load(str(model), manifest, device, batch_size)

    from .causal import CausalBackend
    from .causal.loading import load_model

    return CausalBackend(*load_model(str(model), manifest, device, trust_remote_code), free=free, batch_size=batch_size)

"""Prompt Perturbation Consistency Learning for Axolotl."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .utils.version import __version__

if TYPE_CHECKING:
    from .auditing.pipeline import audit
    from .data import Example, Prediction, read_examples
    from .eval.evaluation import evaluate
    from .eval.prompting import Prompting
    from .eval.scoring import score
    from .inference import Predictor
    from .perturb import make_twins
    from .train.plugin import PPCLPlugin
    from .utils.errors import PPCLError

__all__ = [
    "Example",
    "PPCLError",
    "PPCLPlugin",
    "Prediction",
    "Predictor",
    "Prompting",
    "__version__",
    "audit",
    "evaluate",
    "make_twins",
    "read_examples",
    "score",
]

# Each name is imported on first access, so that reading data does not import torch, nor inference Axolotl.
_LAZY_IMPORTS = {
    "Example": ".data",
    "PPCLError": ".utils.errors",
    "PPCLPlugin": ".train.plugin",
    "Prediction": ".data",
    "Predictor": ".inference",
    "Prompting": ".eval.prompting",
    "audit": ".auditing.pipeline",
    "evaluate": ".eval.evaluation",
    "make_twins": ".perturb",
    "read_examples": ".data",
    "score": ".eval.scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY_IMPORTS[name], __name__), name)

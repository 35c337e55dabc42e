"""The PPCL objective `λ1·CE(clean) + λ2·CE(twin) + λ3·JS` on tensors. Read `reference.py` first."""

from .fused import compute_ppcl_loss
from .targets import LOSS_TERMS, LossTargets

__all__ = ["LOSS_TERMS", "LossTargets", "compute_ppcl_loss"]

"""Generation of twins: perturbed copies of examples that keep their labels."""

from .config import PerturbationConfig
from .pair_check import check_pair_sources
from .pipeline import TwinGenerator, make_twins
from .twin import Twin

__all__ = ["PerturbationConfig", "Twin", "TwinGenerator", "check_pair_sources", "make_twins"]

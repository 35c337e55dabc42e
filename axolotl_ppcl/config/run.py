"""The recipe's `ppcl_run:` block."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from axolotl_ppcl.data.reader_options import ReaderOptions
from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.utils.config_model import ConfigModel


class TestDataConfig(ReaderOptions):
    path: str
    split: str | None = None


class RunConfig(ConfigModel):
    # Overrides of Axolotl's keys for a supervised first stage, which the PPCL model and the baseline both continue.
    stage1: dict[str, Any] | None = None
    test: TestDataConfig | None = None
    # The perturbations to evaluate under. None uses those of the `ppcl:` block.
    perturbations: list[PerturbationConfig] | None = None
    # Seeds the test twins and the confidence intervals.
    seed: int = Field(default=0, ge=0)
    # For `ppcl sweep`: a grid of values by key, and named sets of overrides.
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default={})
    trials: dict[Annotated[str, Field(pattern=r"^\w", max_length=80)], dict[str, Any]] = Field(default={})

    @field_validator("sweep")
    @classmethod
    def _check_scalar_values(cls, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
        """A trial's directory is named after its values."""
        if any(isinstance(value, list | dict) for values in grid.values() for value in values):
            raise ValueError("a list or a mapping cannot be part of a trial's name. Put it under `trials`, with a name")
        return grid

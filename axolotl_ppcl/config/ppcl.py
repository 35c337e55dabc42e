"""The recipe's `ppcl:` block. A new key also needs an entry in `released_defaults.py`."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, field_serializer, field_validator, model_validator

from axolotl_ppcl.perturb import PerturbationConfig
from axolotl_ppcl.utils.config_model import ConfigModel

type JSPairing = Literal["auto", "aligned", "pooled"]


class GroupDROConfig(ConfigModel):
    # `intent`, `domain`, or a column of the data.
    by: str = Field(default="intent", min_length=1)
    # Each step adds `step_size * (group_loss / mean_loss - 1)` to the logarithm of a group's weight.
    step_size: float = Field(default=0.01, gt=0)
    # Without a limit, the few rows of the noisiest group would dominate the loss.
    max_weight: float = Field(default=4.0, gt=1)


class PPCLConfig(ConfigModel):
    # An empty list gives plain supervised training.
    perturbations: list[PerturbationConfig] = Field(
        default=[PerturbationConfig(kind="oronym"), PerturbationConfig(kind="synonym")]
    )
    # An epoch has each example this many times, each time with a different twin.
    twins_per_row: int = Field(default=1, ge=1)
    # Whether new twins are generated for each epoch.
    fresh_twins: bool = False
    lambda_clean: float = Field(default=1.0, ge=0)
    lambda_perturbed: float = Field(default=1.0, ge=0)
    lambda_js: float = Field(default=1.0, ge=0)
    # The loss weight of each intent token. A response has one intent, but a tag and a copy of every word.
    intent_weight: int = Field(default=1, ge=1, le=1000)
    # `auto` is `pooled` (eq. 3) for a twin whose word count differs from its source's, and otherwise `aligned` (eq. 2).
    js_pairing: JSPairing = "auto"
    # None takes the value of the previous stage, or else the strategy's default.
    label_tokens: bool | None = None
    group_dro: GroupDROConfig | None = None
    # The intent of examples that belong to no intent. The model abstains when it predicts this one.
    out_of_scope: str | None = Field(default=None, min_length=1)

    @property
    def loss_weights(self) -> tuple[float, float, float]:
        """The weight of each of `LOSS_TERMS`."""
        return self.lambda_clean, self.lambda_perturbed, self.lambda_js

    @field_validator("group_dro", mode="before")
    @classmethod
    def _expand_short_forms(cls, value: Any) -> Any:
        """Expand `true` to the defaults, and a column name to `{by: name}`."""
        if isinstance(value, bool):
            return {} if value else None
        return {"by": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_loss_terms(self) -> Self:
        if not any(self.loss_weights if self.perturbations else [self.lambda_clean]):
            raise ValueError("every loss term has weight 0. Set `lambda_clean` above 0")
        for key in ("lambda_perturbed", "lambda_js", "fresh_twins", "twins_per_row"):
            if not self.perturbations and key in self.model_fields_set and getattr(self, key):
                raise ValueError(f"`{key}` needs twins, but `perturbations` is empty. Add one, or remove the key")
        return self


class PPCLArgs(BaseModel):
    """Adds `ppcl:` to Axolotl's schema. The plugin validates the block first, for clearer error messages."""

    ppcl: PPCLConfig | None = Field(default=None, description="Prompt Perturbation Consistency Learning")

    @field_serializer("ppcl")
    def _dump_explicit_keys(self, config: PPCLConfig | None) -> dict[str, Any] | None:
        """Axolotl's `cfg` is a `model_dump`. With defaults filled in, it could fail `_check_loss_terms`."""
        return config.model_dump(exclude_unset=True) if config else None

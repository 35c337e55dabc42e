"""Counts of the twins that a perturbation generated and of the candidates that it rejected."""

from collections import Counter
from dataclasses import dataclass, field

_LOW_YIELD_FRACTION = 0.1


@dataclass
class PerturbationStats:
    kind: str
    requested_count: int = 0
    generated_count: int = 0
    # Generated twins whose slots could not be projected.
    intent_only_count: int = 0
    # Failed attempts, by reason.
    rejection_counts: Counter[str] = field(default_factory=Counter)

    @property
    def has_low_yield(self) -> bool:
        return self.generated_count < _LOW_YIELD_FRACTION * self.requested_count

    @property
    def rejection_summary(self) -> str:
        """One sentence that lists the rejection reasons, or an empty string if no attempt failed."""
        reasons = "; ".join(f"{reason} ({count:,})" for reason, count in self.rejection_counts.most_common())
        prefix = "That is almost none, because" if self.has_low_yield else "Failed attempts"
        return f"{prefix}: {reasons}." if reasons else ""

    def __str__(self) -> str:
        text = f"{self.kind}: made {self.generated_count:,} of the {self.requested_count:,} twins asked for"
        text += f" ({self.generated_count / self.requested_count:.0%})." if self.requested_count else "."
        if self.intent_only_count:
            text += f" {self.intent_only_count:,} count for intent alone, as their slots could not be projected."
        return f"{text} {self.rejection_summary}".strip()

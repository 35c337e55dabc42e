"""Whether a set of twins has noise that a model was trained on."""

from collections.abc import Collection, Mapping

from axolotl_ppcl.perturb.registry import CUSTOM_KIND, KINDS

from .schema import TrainedOn

_DESCRIPTIONS: dict[TrainedOn, str] = {
    "yes": "was trained on this kind of noise",
    "partly": "was trained on overlapping noise",
    "no": "was not trained on this kind of noise",
}


def classify_noise(kinds: Collection[str], trained_kinds: Collection[str] | None) -> TrainedOn | None:
    """Compare the kinds or chains of a set's twins with a model's. Return None if the relation is unknown."""
    if trained_kinds is None or not kinds:
        return None
    tested, trained = _split_chains(kinds), _split_chains(trained_kinds)
    if tested <= trained:
        return "yes"
    if tested & trained or _collect_error_types(tested) & _collect_error_types(trained):
        return "partly"
    # A table of pairs may hold twins of any kind.
    return None if "pairs" in trained else "no"


def describe_trained_noise(trained_on: Mapping[str, TrainedOn | None]) -> str:
    """Return one sentence for each role whose relation to the noise is known."""
    return " ".join(f"The {role} {_DESCRIPTIONS[value]}." for role, value in trained_on.items() if value)


def _split_chains(chains: Collection[str]) -> set[str]:
    return {kind.strip() for chain in chains for kind in chain.split("+")}


def _collect_error_types(kinds: Collection[str]) -> set[str]:
    return {error_type for kind in kinds for error_type in KINDS.get(kind, CUSTOM_KIND).error_types}

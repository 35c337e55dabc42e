"""Insertion of filler words that do not change the request: hesitations, politeness and asides."""

from collections.abc import Iterator
from random import Random

from axolotl_ppcl.data import Example
from axolotl_ppcl.perturb.edits import Edit, EditPerturbation

from .context import KindContext

_HESITATIONS = ("um", "uh", "er", "hmm", "uh um", "you know", "i mean")
_PREFIXES = ("so", "well", "okay so", "alright", "excuse me", "one more thing", "before i forget", "quick one")
_SUFFIXES = ("please", "thanks", "thank you", "if you can", "if you don't mind", "if that's okay")
# These must not contain a time, a location, a name or any other possible slot value.
_ASIDES = (
    "sorry i was distracted",
    "my hands are full",
    "i keep forgetting to ask",
    "it's been one of those weeks",
    "i was just thinking about it",
    "i hope this makes sense",
    "i'm a bit lost here",
    "i should have asked already",
)


def create_perturbation(context: KindContext) -> EditPerturbation:
    failure_reason = "each filler holds a label's word"
    return EditPerturbation(propose_fillers, context.config.max_words, failure_reason, context.label_words)


def propose_fillers(example: Example, rng: Random) -> Iterator[Edit]:
    words = example.words
    aside = rng.choice(_ASIDES).split()
    yield Edit(0, 0, rng.choice(_PREFIXES).split())
    # A suffix goes before any terminal punctuation.
    end = len(words)
    while end > 1 and words[end - 1] in ".?!":
        end -= 1
    if (suffix := rng.choice(_SUFFIXES)) not in words:
        yield Edit(end, end, suffix.split())
    aside_index = rng.choice([0, len(words)])
    yield Edit(aside_index, aside_index, aside)
    # A hesitation never goes inside `maria 's` or `$ 50`.
    gaps = [index for index in range(1, len(words)) if words[index][0].isalnum() and words[index - 1][-1].isalnum()]
    for index in rng.sample([0, *gaps], min(2, len(gaps) + 1)):
        yield Edit(index, index, rng.choice(_HESITATIONS).split())

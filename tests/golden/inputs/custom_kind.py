"""A custom perturbation kind. training.json holds a hash of this file's bytes, so any edit changes that hash."""


def append_word(words, rng):
    return [*words, rng.choice(["thanks", "now", "okay", "again"])]

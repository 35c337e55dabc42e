import pytest

from axolotl_ppcl.perturb.kinds.synonym import find_synonyms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("book the book", [["reserve"], [], ["volume"]]),
        ("can you book it", [[], [], ["reserve"], []]),
        ("children bought songs", [["kids"], ["purchased"], ["tunes"]]),
        ("buying bigger coats quickly", [["purchasing"], ["larger"], ["jackets"], ["rapidly"]]),
        ("the cheapest is", [[], [], []]),
        ("an alarm", [[], ["alert"]]),
    ],
)
def test_synonyms_keep_part_of_speech_and_inflection(wordnet_directory, text, expected):
    assert find_synonyms(wordnet_directory, tuple(text.split())) == expected

from axolotl_ppcl import Example
from axolotl_ppcl.auditing.phrases import Phrase, find_intent_phrases


def test_phrases_are_maximal():
    examples = [Example("", (f"a{index}", "My", "dog", "ate", "it", f"b{index}"), (), "odd") for index in range(5)]
    examples += [Example("", ("it", f"c{index}"), (), "even") for index in range(5)]
    assert find_intent_phrases(examples) == [Phrase(("my", "dog", "ate", "it"), "odd", dict.fromkeys(range(5), 1), {})]

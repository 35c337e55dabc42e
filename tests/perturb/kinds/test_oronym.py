from axolotl_ppcl.perturb.kinds.oronym import find_homophones


def test_find_homophones():
    when_homophones, eight_homophones, unknown_homophones = find_homophones(("when", "eight", "zorblat"))
    assert "wynn" in when_homophones
    assert "ate" in eight_homophones and "eight" not in eight_homophones
    assert not unknown_homophones

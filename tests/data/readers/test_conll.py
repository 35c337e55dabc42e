"""CoNLL files."""

import pytest


@pytest.mark.parametrize(
    ("name", "content", "pattern"),
    [
        ("a.conllu", "# intent = i\n1\tJo" + "\t_" * 7 + "\tNER=B-name", ":1: CoNLL-U's"),
        ("a.conllu", "# intent = i\n1-2\tdel\tO\n1\tde\tO\n2\tel\tO", ":1: CoNLL-U's"),
        ("a.conll", "# intent = i\na O\n# intent = j\nb O", ":1: this sentence has `# intent` twice"),
        ("a.conll", "# intent = i\na O\nb", ":1: the line 'b' lacks a column"),
        ("a.conll", "# intent = i\na O\n\nb O", ":4: there is no intent"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_error_has_line_and_cause(assert_rejected, name, content, pattern):
    assert_rejected(name, content, pattern)

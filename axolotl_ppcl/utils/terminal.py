"""Escaping control characters in users' text before it is printed to a terminal."""

import re

# C0 and C1 controls except tab and newline, bidirectional overrides and isolates, and lone surrogates.
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    r"""Replace each with an escape such as `\u001b`. This is JSON's syntax, so a JSON document keeps its value."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)

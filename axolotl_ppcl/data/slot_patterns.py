"""Matching a user's regex, which was written for raw text, against an utterance's words."""

from collections.abc import Iterator

import regex

from axolotl_ppcl.utils.errors import PPCLError

from .words import Words, find_word_offsets, join_words

MATCH_TIMEOUT_SECONDS = 0.1

# A letter or digit of a script that separates its words with spaces.
_LETTER = r"[^\W\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]"
_WORD_BOUNDARY = rf"(?:(?<!{_LETTER})|(?!{_LETTER}))"
_OPTIONAL_SPACE = regex.compile(rf"(?<!{_LETTER}) | (?!{_LETTER})")


def compile_slot_pattern(pattern: str) -> regex.Pattern[str]:
    """Compile `pattern` to match whole words and, as in Rasa, to ignore case. Raise `PPCLError` if it is invalid."""
    try:
        # Compiled alone first, because the enclosing group would balance a pattern such as `a)(b`.
        is_verbose = regex.compile(pattern).flags & regex.VERBOSE
        # A verbose pattern may end in a comment.
        terminator = "\n" if is_verbose else ""
        return regex.compile(f"{_WORD_BOUNDARY}(?:{pattern}{terminator}){_WORD_BOUNDARY}", regex.IGNORECASE)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise PPCLError(f"the regex {pattern!r:.80} is invalid ({error}). Correct it.") from None


class PatternMatcher:
    """Matches patterns against `words`.

    The original spacing is unknown, so three are tried: a space between all words, the conventional spacing, and no
    space beside punctuation or CJK characters.
    """

    def __init__(self, words: Words) -> None:
        spaced_text = " ".join(words)
        self._word_boundaries = {}
        for text in {spaced_text, join_words(words), _OPTIONAL_SPACE.sub("", spaced_text)}:
            offsets = find_word_offsets(text, words)
            starts = {start: index for index, (start, _) in enumerate(offsets)}
            self._word_boundaries[text] = starts, {end: index + 1 for index, (_, end) in enumerate(offsets)}

    def find_ranges(self, pattern: regex.Pattern[str]) -> set[tuple[int, int]]:
        """Return the start and end word indices of each match. Raise `TimeoutError` if a search is too slow."""
        return set(self._iterate_ranges(pattern))

    def _iterate_ranges(self, pattern: regex.Pattern[str]) -> Iterator[tuple[int, int]]:
        for text, (starts, ends) in self._word_boundaries.items():
            for match in pattern.finditer(text, overlapped=True, timeout=MATCH_TIMEOUT_SECONDS):
                if match[0] and match.start() in starts and match.end() in ends:
                    yield starts[match.start()], ends[match.end()]

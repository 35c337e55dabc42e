"""Locating WordNet 3.0 and reading it with NLTK."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from functools import cache
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import NoReturn

from nltk.corpus.reader.wordnet import WordNetCorpusReader, WordNetError
from nltk.data import PathPointer

from axolotl_ppcl.utils.download import fetch_url
from axolotl_ppcl.utils.errors import PPCLError

WORDNET_URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip#wordnet"
_ADVICE = "Set --wordnet, `wordnet:` or PPCL_WORDNET to a directory of WordNet 3.0 files or to NLTK's wordnet.zip."
_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
_LEXNAME_COUNT = 45


class _UnusedRoot(PathPointer):
    """The corpus root that NLTK's constructor requires. `WordNetReader.open` serves every file from memory."""

    def open(self, *_: object) -> NoReturn:
        raise NotImplementedError("WordNetReader has no files on disk")

    file_size = join = open


class WordNetReader(WordNetCorpusReader):
    """NLTK's reader, for the `index.*` and `data.*` files alone.

    The files are held in memory: forked data loader workers would share the offset of an open file.
    """

    def __init__(self, root: Path | zipfile.Path) -> None:
        # NLTK also requires `lexnames`, which Debian's `wordnet-base` lacks, and exception lists. Neither is used.
        self._contents = {"lexnames": "".join(f"{index} unused 0\n" for index in range(_LEXNAME_COUNT)).encode()}
        for part_of_speech in _PARTS_OF_SPEECH:
            self._contents[f"{part_of_speech}.exc"] = b""
            for name in (f"index.{part_of_speech}", f"data.{part_of_speech}"):
                # Synset offsets assume one byte per line ending.
                self._contents[name] = (root / name).read_bytes().replace(b"\r\n", b"\n")
        self._lemma_names: dict[tuple[str, int], tuple[str, ...]] = {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The multilingual functions")
            super().__init__(_UnusedRoot(), omw_reader=None)

    def open(self, file: str) -> TextIOWrapper:
        return TextIOWrapper(BytesIO(self._contents[file]), "latin-1")

    def map_wn(self, version: str = "wordnet") -> None:
        """Skip the mapping for multilingual data, which loads a second WordNet from `nltk.data.path`."""

    def find_senses(self, lemma: str, pos: str, max_count: int) -> Iterator[int]:
        """Yield the offsets of the `max_count` most frequent synsets that list `lemma` with the same letter case."""
        offsets = self._get_offsets(lemma, pos)
        return islice((offset for offset in offsets if lemma in self.read_lemma_names(pos, offset)), max_count)

    def is_frequent_sense(self, offset: int, lemma: str, pos: str, max_count: int) -> bool:
        """Whether `find_senses` yields `offset`, a synset that lists `lemma`. The first test parses no synset."""
        return offset in self._get_offsets(lemma, pos)[:max_count] or offset in self.find_senses(lemma, pos, max_count)

    def read_lemma_names(self, pos: str, offset: int) -> tuple[str, ...]:
        if (pos, offset) not in self._lemma_names:
            self._lemma_names[pos, offset] = tuple(self.synset_from_pos_and_offset(pos, offset).lemma_names())
            # NLTK's cached `Synset` objects are not needed again, and slow down garbage collection.
            self._synset_offset_cache.clear()
        return self._lemma_names[pos, offset]

    def _get_offsets(self, lemma: str, pos: str) -> list[int]:
        # The public `synsets` parses every sense of every morphological variant, and parsing dominates the run time.
        return self._lemma_pos_offset_map.get(lemma.lower(), {}).get(pos, [])


def locate_wordnet(configured_path: str | None) -> Path:
    """Return `configured_path`, or else `$PPCL_WORDNET`, or else the directory of a downloaded copy."""
    if path := configured_path or os.environ.get("PPCL_WORDNET"):
        return Path(path).expanduser().resolve()
    return fetch_url(WORDNET_URL, advice=_ADVICE)


@cache
def load_wordnet(path: Path) -> WordNetReader:
    """Load WordNet from a directory or from NLTK's wordnet.zip, once per process."""
    try:
        if not path.is_file():
            return WordNetReader(path)
        with zipfile.ZipFile(path) as archive:
            return WordNetReader(zipfile.Path(archive, "wordnet/"))
    except (OSError, zipfile.BadZipFile, WordNetError) as error:
        raise PPCLError(f"{path}: cannot read WordNet ({error}). {_ADVICE}") from None

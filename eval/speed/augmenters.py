"""Time the WordNet synonym augmenter of nlpaug or TextAttack on the lines of a file, and print the result as JSON.

TextAttack requires an older transformers than Axolotl does, so this script runs in a separate environment.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import nltk

_NLTK_PACKAGES = {"corpora": ("wordnet", "omw-1.4", "stopwords"), "taggers": ("averaged_perceptron_tagger_eng",)}


def create_nlpaug_augmenter() -> Callable[[str], list[str]]:
    from nlpaug.augmenter.word import SynonymAug

    return SynonymAug(aug_max=3).augment


def create_textattack_augmenter() -> Callable[[str], list[str]]:
    from textattack.augmentation import WordNetAugmenter

    return WordNetAugmenter(fast_augment=True).augment


def main(library: str, texts_path: str) -> None:
    for subdirectory, packages in _NLTK_PACKAGES.items():
        for package in packages:
            if not any(any(Path(root, subdirectory).glob(f"{package}*")) for root in nltk.data.path):
                nltk.download(package, raise_on_error=True)
    # Both libraries call `nltk.download` at start-up, which is not part of the measured work.
    nltk.download = lambda *_, **__: True
    texts = Path(texts_path).read_text().splitlines()
    augment = {"nlpaug": create_nlpaug_augmenter, "textattack": create_textattack_augmenter}[library]()
    augment("play the next song")
    start = time.perf_counter()
    changed_count = sum(augment(text) != [text] for text in texts)
    print(json.dumps({"seconds": time.perf_counter() - start, "changed_count": changed_count}))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Words that noise must not add or remove. The lists do not depend on the locale, which data often lacks."""

import re

# Negations, and the particles that reverse a command: on, off, up and down.
_POLARITY_WORDS_BY_LANGUAGE = {
    "en": "no not never none nothing nobody neither nor nope nah without cannot dont cant wont didnt doesnt isnt "
    "on off up down",
    "de": "nicht nichts nein nie kein keine keinen keinem keiner ohne an aus ein auf ab hoch runter",
    "es, pt": "nunca nada ni sin arriba abajo não nao nem sem",
    "fr, it": "ne n' pas non jamais rien sans aucun aucune mai senza niente",
    "nl, sv, da, fi": "niet geen nee nooit aan uit inte nej ikke aldrig ei älä",
    "pl, cs, ru, uk": "nie nigdy bez nikdy не нет ни ні без никогда",
    "tr, id, vi": "değil hayır yok tidak bukan jangan không đừng",  # noqa: RUF001
    "ar, he, hi, th": "لا ليس لن لم לא אל नहीं मत ไม่ อย่า",
    "zh, ja, ko": "不 没 沒 别 別 无 無 非 未 勿 否 开 開 关 關 な ず 안 못 아니",
}
_POLARITY_WORDS = frozenset(" ".join(_POLARITY_WORDS_BY_LANGUAGE.values()).split())

# The stems of the first line match anywhere in a word. The others also occur in harmless words, so they match whole.
_OBSCENE_WORD = re.compile(
    r"""
      fuck | shit | cunt | bitch | nigg | fagg | whore | slut | porn | asshole | goddam | dildo | blowjob
    | ^(?: anal | anus | arse | ass | bastard | bollock | boner | boob | chink | clit | cock | coon | crap(?:py)? | cum
         | damn | dick | dyke | fag | fuc?k? | gook | homo | horny | jizz | kike | negro | orgasm | orgy | paki | penis
         | piss | prick | puss(?:y|ie) | rap(?:e|ed|ing|ist) | retard | semen | sex(?:y|ual|ually)? | spic | tit
         | titt(?:y|ie) | tranny | turd | twat | vagina | wank(?:er)?
         | arsch | fick(?:en)? | fotze | hure | schei(?:ss|ß)e | merde | pute | putain | salope | connard | puta | puto
         | mierda | coño | joder | culo | cazzo | merda | porra | caralho | kut | kurwa | chuj
         | хуй | пизда | бля[дт]ь | сука
       )(?:'?s|es|ed|ing)?$
    """,
    re.VERBOSE,
)


def is_polarity_word(word: str) -> bool:
    """Whether adding or removing the lower-case `word` is likely to reverse an utterance's meaning."""
    return word in _POLARITY_WORDS or word.endswith("n't")


def is_obscene_word(word: str) -> bool:
    """Whether the lower-case `word` is an obscenity or a slur. Beyond English, only the most common are listed."""
    return bool(_OBSCENE_WORD.search(word))


def is_protected_word(word: str) -> bool:
    """Whether changing the lower-case `word` is likely to change a request: it has polarity, or it is a number."""
    return is_polarity_word(word) or any(map(str.isnumeric, word))

"""English text-message abbreviations and contractions."""

from collections.abc import Iterator
from random import Random

from axolotl_ppcl.data import Example
from axolotl_ppcl.perturb.edits import Edit, EditPerturbation, lowercase_words, match_case

from .context import KindContext

# Each entry is `phrase: abbreviation, abbreviation`.
_TABLE = """
about: abt | account: acct | address: addr | afternoon: aft | and: n, & | any one: any1 | anyone: any1
appointment: appt | are: r | as soon as possible: asap | at: @ | avenue: ave | balance: bal | be: b
because: bc, cuz | before: b4 | birthday: bday | by the way: btw | calendar: cal | definitely: def
doctor: dr | favorite: fav, fave | favourite: fav, fave | for: 4 | forward: fwd | give me: gimme
going to: gonna | got to: gotta | great: gr8 | hour: hr | hours: hrs | i do not know: idk | i don't know: idk
information: info | kind of: kinda | later: l8r | let me: lemme | let me know: lmk | meeting: mtg
message: msg | messages: msgs | minute: min | minutes: mins | month: mo | next: nxt | number: num, nr
okay: ok, k | password: pw, pwd | payment: pmt | people: ppl | picture: pic | pictures: pics | please: pls, plz
probably: prob | really: rly | reservation: resv | right now: rn | road: rd | schedule: sched | seconds: secs
see: c | see you: cya | someone: sm1 | something: smth | sorry: sry | street: st | temperature: temp | text: txt
thank you: ty, thx | thanks: thx | though: tho | through: thru | to: 2 | today: 2day | tomorrow: tmrw, tmr
tonight: tonite, 2nite | want to: wanna | week: wk | weekend: wknd | what: wat | why: y | with: w/
without: w/o | year: yr | yesterday: yday | you: u | you are: u r, ur | you're: ur | your: ur

cannot: can't | did not: didn't | do not: don't | does not: doesn't | how is: how's | i am: i'm, im
i have: i've | i will: i'll | i would: i'd | is not: isn't | it is: it's | let us: let's | that is: that's
what is: what's, whats | where is: where's | who is: who's | will not: won't

monday: mon | tuesday: tue, tues | wednesday: wed | thursday: thu, thurs | friday: fri | saturday: sat
sunday: sun | january: jan | february: feb | march: mar | april: apr | august: aug | september: sep, sept
october: oct | november: nov | december: dec
"""
_ABBREVIATIONS = {
    tuple(phrase.split()): abbreviations.split(", ")
    for line in _TABLE.splitlines()
    for phrase, _, abbreviations in (entry.partition(": ") for entry in line.split(" | ") if entry)
}
_PHRASE_LENGTHS = sorted({len(phrase) for phrase in _ABBREVIATIONS}, reverse=True)
_FIRST_WORDS = {phrase[0] for phrase in _ABBREVIATIONS}


def create_perturbation(context: KindContext) -> EditPerturbation:
    failure_reason = "no word has a common English abbreviation"
    return EditPerturbation(propose_abbreviations, context.config.max_words, failure_reason)


def propose_abbreviations(example: Example, rng: Random) -> Iterator[Edit]:
    """Propose an abbreviation of the longest listed phrase that starts at each word."""
    words = lowercase_words(example.words)
    for start, word in enumerate(words):
        if word in _FIRST_WORDS:
            phrases = (words[start : start + length] for length in _PHRASE_LENGTHS)
            if phrase := next((phrase for phrase in phrases if phrase in _ABBREVIATIONS), None):
                abbreviation = rng.choice(_ABBREVIATIONS[phrase])
                yield Edit(start, start + len(phrase), match_case(abbreviation, example.words[start]))

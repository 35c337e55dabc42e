"""Synthetic requests to a home assistant, sampled from model-written templates."""

from random import Random

from axolotl_ppcl.data import Example, Span

_SLOT_VALUES = {
    "time": "eight am|two pm|four thirty|nine in the morning|noon|one o'clock|ten past six|eight at night|seven",
    "date": "today|tomorrow|next week|on monday|this weekend|in two days|on the fourth of may|friday night",
    "place": "paris|new york|rome|the main street|nice|seoul|the high school|red bay|the sea front|wales",
    "room": "kitchen|hall|living room|main bedroom|cellar|stairs|guest room|back yard",
    "color": "red|blue|rose|warm white|pale green|gray|bright yellow",
    "genre": "soul|blues|rock|heavy metal|rap|new wave|jazz|sea shanties",
    "person": "mary|john|my aunt|anne|my son|sean|doctor lee|phil|the whole team|carrie",
    "item": "flour|meat|two pears|bread|sweet peas|cereal|tea|chili|beets|plain rice|mussels",
}
_TEMPLATES = {
    "alarm_set": "wake me at {time} {date}|set an alarm for {time}|i need to be up by {time} {date}",
    "alarm_remove": "cancel the alarm for {time}|do not wake me {date}|i do not need the {time} alarm {date}",
    "weather_query": "will it rain in {place} {date}|do i need to wear a coat {date}|how cold is it in {place}",
    "lights_color": "make the {room} {color}|i would like {color} light in the {room}|turn the lamps {color}",
    "lights_off": "no more light in the {room}|turn off the {room} lamps at {time}|make the {room} dark",
    "music_play": "play some {genre}|i want to hear {genre} in the {room}|put on {genre} for {person}",
    "message_send": "write to {person} {date}|tell {person} i will be in {place} by {time}|mail {person}",
    "shopping_add": "we need to buy {item}|add {item} to the list for {date}|get {item} for {person}",
    "travel_book": "find me a plane to {place} {date}|get me a ride to {place} at {time}|i need a route to {place}",
    "meeting_set": "meet {person} at {time} {date}|plan to see {person} in {place}|save an hour for {person} {date}",
}
_PREFIXES = ("", "", "", "please", "hey", "ok", "hi there", "right")


def generate_synthetic_examples(train_count: int, test_count: int, seed: int = 0) -> list[Example]:
    """Return the `train` split followed by the `test` split. All utterances are distinct."""
    rng = Random(seed)
    labels_by_words: dict[tuple[str, ...], tuple[tuple[Span, ...], str]] = {}
    while len(labels_by_words) < train_count + test_count:
        intent = rng.choice(list(_TEMPLATES))
        words, spans = rng.choice(_PREFIXES).split(), []
        for token in rng.choice(_TEMPLATES[intent].split("|")).split():
            if token.startswith("{"):
                slot = token.strip("{}")
                value_words = rng.choice(_SLOT_VALUES[slot].split("|")).split()
                spans.append(Span(slot, len(words), len(words) + len(value_words)))
                words += value_words
            else:
                words.append(token)
        labels_by_words[tuple(words)] = tuple(spans), intent
    shuffled = rng.sample(list(labels_by_words.items()), len(labels_by_words))
    return [
        Example(str(index), words, spans, intent, split="train" if index < train_count else "test")
        for index, (words, (spans, intent)) in enumerate(shuffled)
    ]

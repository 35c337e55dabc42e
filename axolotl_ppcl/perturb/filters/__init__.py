"""Neural filters that reject candidates whose meaning has changed. A model is loaded only on a cache miss."""

type TextPair = tuple[str, str]

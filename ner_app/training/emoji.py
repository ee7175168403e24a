"""Emoji and emoticons for training noise, so that a model of edited prose has met some."""

_SINGLE = [*range(0x1F600, 0x1F650, 2), *range(0x1F330, 0x1F4FC, 9), 0x2705, 0x2728, 0x2764]
_PEOPLE, _JOINED = "👨👩🧑👧", "💻🔬🚀🍳👦👧"
_EMOTICONS = ":) :( :-) :-( ;) :D :P <3"


def samples() -> list[str]:
    joined = [f"{person}\u200d{other}" for person in _PEOPLE for other in _JOINED]
    families = [f"{parent}\u200d{two}" for parent in _PEOPLE[:2] for two in joined[::2]]
    return [*map(chr, _SINGLE), *joined, *families, *_EMOTICONS.split()]

"""Text from templates.

A file holds lists. `[name]` opens one, and its entries are parted by line ends or ` | `. In an
entry, `<name>` stands for an entry of that list, `<Name>` gives it a capital, `<NAME>` writes it in
capitals, and `<name:PER>` labels it. `{a/b}` is one of a and b, and `~` is a digit.
"""

import re

_SLOT = re.compile(r"<([A-Za-z_]+)(?::([A-Z_]+))?>")
_CHOICE = re.compile(r"\{([^{}]*)\}")


def read_lists(*paths):
    lists = {}
    for path in paths:
        for line in path.read_text(encoding="utf-8").splitlines():
            if heading := re.fullmatch(r"\[(\w+)\]", line):
                entries = lists.setdefault(heading[1], [])
            elif line and not line.startswith("# "):
                entries += line.split(" | ")
    return lists


class Grammar:
    def __init__(self, lists, noise):
        self.lists, self._noise = lists, noise

    def pieces(self, name):
        """An entry of the list, as pairs of some text and its label or None."""
        return self.filled(self._noise.choice(self.lists[name]))

    def text(self, name):
        return " ".join("".join(text for text, _ in self.pieces(name)).split())

    def filled(self, entry):
        entry = _CHOICE.sub(lambda found: self._noise.choice(found[1].split("/")), entry)
        entry = re.sub("~", lambda _: self._noise.choice("0123456789"), entry)
        first, *rest = _SLOT.split(entry)
        pieces = [(first, None)]
        for name, label, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            inner = [(self.text(name.lower()), label)] if label else self.pieces(name.lower())
            inner = [(text.upper() if name.isupper() else text, own) for text, own in inner if text]
            if name[0].isupper() and inner:
                inner[0] = (inner[0][0][0].upper() + inner[0][0][1:], inner[0][1])
            pieces += [*inner, (after, None)]
        return pieces

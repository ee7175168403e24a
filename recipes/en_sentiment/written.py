"""Text from this folder's templates, whose class follows from the list that it was drawn from.

Each function returns pairs of a text and its probabilities, in the order of `LABELS`.
"""

from pathlib import Path

import numpy as np

from recipes.en_sentiment.corpora import LABELS
from recipes.en_sentiment.vocabulary import mined_lists
from recipes.grammar import Grammar, read_lists

#: These are the probabilities of a text whose class is known, with a little label smoothing.
SURE = {
    "negative": np.array([0.96, 0.03, 0.01]),
    "neutral": np.array([0.03, 0.94, 0.03]),
    "positive": np.array([0.01, 0.03, 0.96]),
}
# The names of the lists begin with these words.
_PREFIXES = {"negative": "bad", "neutral": "plain", "positive": "good"}
_FOLDER = Path(__file__).parent


def word_lists():
    """Return every list of words and templates by its name."""
    lists = read_lists(_FOLDER.parent / "lists/names.txt", *sorted(_FOLDER.glob("*.txt")))
    return lists | mined_lists(lists)


def label_of(probabilities):
    return LABELS[probabilities.argmax()]


class Writer:
    """Draws texts from the lists."""

    def __init__(self, lists, rng):
        self.grammar = Grammar(lists, rng)
        self._lists = lists
        self._rng = rng

    def drawn(self, name, label, count):
        """Draw from a list whose entries all have one class."""
        return [(self.grammar.text(name), SURE[label]) for _ in range(count)]

    def two_sided(self, name, count):
        """Draw from a list that is positive where `pro_…` means `good_…`, and else negative."""
        pairs = []
        for label, pro, con in ("positive", "good_", "bad_"), ("negative", "bad_", "good_"):
            roles = {}
            for list_name, entries in self._lists.items():
                if list_name.startswith(pro):
                    roles["pro_" + list_name.removeprefix(pro)] = entries
                elif list_name.startswith(con):
                    roles["con_" + list_name.removeprefix(con)] = entries
            # A template such as `pro_statement` has a mirror image, with the roles exchanged.
            for list_name, entries in self._lists.items():
                if list_name.startswith("pro_"):
                    mirror_name = "con_" + list_name.removeprefix("pro_")
                    roles[mirror_name] = self._lists.get(mirror_name) or list(map(_mirror, entries))
            grammar = Grammar(self._lists | roles, self._rng)
            pairs += [(grammar.text(name), SURE[label]) for _ in range(count // 2)]
        return pairs

    def sentences(self):
        """Return each of the whole sentences once."""
        pairs = []
        for kind in "said", "customer", "critic":
            for label in LABELS:
                pairs += [(text, SURE[label]) for text in self._lists.get(f"{kind}_{label}", ())]
        return pairs

    def events(self, count):
        """Draw faults, plain events and good news, none of which has a word of opinion."""
        return [
            *self.drawn("bad_event", "negative", count * 4 // 7),
            *self.drawn("plain_event", "neutral", count * 2 // 7),
            *self.drawn("good_event", "positive", count // 7),
        ]

    def requests(self, count):
        """Draw polite reproaches, plain requests and compliments."""
        return [
            *self.drawn("request_negative", "negative", count * 4 // 9),
            *self.drawn("request_neutral", "neutral", count * 4 // 9),
            *self.drawn("request_positive", "positive", count // 9),
        ]

    def as_typed(self, pairs):
        """Give each text a capital, and most a full stop, so that neither tells of its class."""
        return [(self._as_sentence(text), probabilities) for text, probabilities in pairs]

    def _as_sentence(self, text):
        text = text[0].upper() + text[1:].removesuffix(".")
        if text[-1].isalnum() and self._rng.random() < 0.7:
            text += "."
        return text

    def letters(self, bodies, count):
        """Wrap texts in greetings, thanks and plain remarks, which leave their class as it is."""
        rng = self._rng
        pairs = []
        for body, probabilities in rng.choices(bodies, k=count):
            sentences = [body]
            if rng.random() < 0.35:
                sentences.insert(rng.randrange(2), self.grammar.text("said_neutral"))
            parts = [" ".join(map(self._as_sentence, sentences))]
            if rng.random() < 0.55:
                parts.insert(0, self.grammar.text("greeting"))
            if rng.random() < 0.85:
                parts.append(self.grammar.text("closing"))
            pairs.append((rng.choice([" ", " ", "\n", "\n\n"]).join(parts), probabilities))
        return pairs

    def with_emoji(self, bodies, count):
        """An emoji decides a neutral text. Beside an opinion, it agrees or says nothing."""
        rng = self._rng
        bodies_by_label = {label: [] for label in LABELS}
        for text, probabilities in bodies:
            if text.count(" ") < 8:
                bodies_by_label[label_of(probabilities)].append(text)

        pairs = []
        for label in rng.choices(LABELS, weights=[3, 1, 3], k=count):
            emoji_list = f"{_PREFIXES[label]}_emoji"
            emoji = [self.grammar.text(emoji_list) for _ in range(rng.choice([1, 1, 1, 2]))]
            emoji = rng.choice(["", " "]).join(emoji)
            body_label = "neutral"
            if rng.random() < 0.25:
                body_label = rng.choice(LABELS) if label == "neutral" else label
            body = rng.choice(bodies_by_label[body_label])
            if rng.random() < 0.12:
                pairs.append((emoji, SURE[label]))
                continue
            layouts = [f"{body.rstrip('.')} {emoji}", f"{body} {emoji}", f"{emoji} {body}"]
            (text,) = rng.choices(layouts, weights=[4, 1, 1])
            pairs.append((text, SURE[body_label if label == "neutral" else label]))
        return pairs

    def long_reviews(self, pairs, count):
        """Join short texts that lean one way, with a few of any class among them."""
        rng = self._rng
        reviews = []
        for label in "negative", "positive":
            column = LABELS.index(label)
            alike = [text for text, probabilities in pairs if probabilities[column] > 0.8]
            for _ in range(count // 2):
                texts = rng.sample(alike, rng.randint(3, 7))
                texts += [text for text, _ in rng.sample(pairs, len(texts) // 2)]
                rng.shuffle(texts)
                reviews.append((" ".join(texts), SURE[label]))
        return reviews


def _mirror(template):
    """Exchange `pro_…` and `con_…` in a template."""
    pieces = template.split("<pro_")
    return "<con_".join(piece.replace("<con_", "<pro_") for piece in pieces)

"""The three kinds of text that zh-ner learns from: GSDSimp, Wikipedia and templates."""

from pathlib import Path

from ner_app.tasks.ner.data import TaggedText
from ner_app.tasks.ner.sentences import as_written
from ner_app.text.spans import Span
from recipes import chinese
from recipes.grammar import Grammar, read_lists
from recipes.plain_text import sentences_of, shuffled
from recipes.zh_ner import dictionary, teacher

#: Each list of templates is drawn from as often as it stands here.
TEMPLATES = ("everyday", "everyday", "line", "news", "news")
_SENTENCE_LENGTHS = range(8, 151)  # characters
# A sentence is rich in names if it has one for this many characters.
_CHARACTERS_A_NAME = 35
# Of the other sentences, one in this many is kept.
_POOR_STRIDE = 4
# This share of a renamed sentence's names is replaced.
_RENAMED_SHARE = 0.5


def gold(corpora, split):
    """Return a split of GSDSimp as raw text."""
    return [as_written(example) for example in chinese.gsd(corpora, split)]


def wikipedia(corpora):
    """Return model-labelled sentences, most of them rich in names. None is in a held-out set."""
    sentences = shuffled(sentences_of(chinese.wikipedia(corpora).replace("\n", "\n\n")))
    sentences = [
        text
        for text in sentences
        if len(text) in _SENTENCE_LENGTHS and not chinese.is_held_out(corpora, text)
    ]
    return [
        example
        for number, example in enumerate(teacher.labelled(sentences))
        if len(example.spans) * _CHARACTERS_A_NAME >= len(example.text)
        or number % _POOR_STRIDE == 0
    ]


def renamed(examples, names, rng):
    """Return the examples that have names, with some of those replaced by others of their type."""
    copies = []
    for example in examples:
        pieces = []
        previous_end = 0
        for start, end, label in example.spans:
            name = example.text[start:end]
            # One character is a short form, such as 美 in 美方, and no full name fits there.
            if len(name) > 1 and rng.random() < _RENAMED_SHARE:
                name = rng.choice(names[label])
            pieces += [(example.text[previous_end:start], None), (name, label)]
            previous_end = end
        if pieces:
            copies.append(_joined([*pieces, (example.text[previous_end:], None)]))
    return copies


def written(count, nameless_count, names, rng):
    """Return `count` texts from the templates, and then some more that have no names."""
    lists = read_lists(*sorted(Path(__file__).parent.glob("*.txt")))
    lists |= dictionary.word_lists(names)
    # A real name of three characters with a common surname lends its given name to others.
    surnames = set(lists["common_surname"][0].strip("{}").split("/"))
    lists["known_given"] = [
        name[1:] for name in names["PER"] if len(name) == 3 and name[0] in surnames
    ]
    grammar = Grammar(lists, rng)
    examples = [_joined(grammar.pieces(rng.choice(TEMPLATES))) for _ in range(count)]
    return examples + [_joined(grammar.pieces("nameless")) for _ in range(nameless_count)]


def _joined(pieces):
    """Make an example from pairs of some text and its label, which is None outside names."""
    text = ""
    spans = []
    for piece, label in pieces:
        if label:
            spans.append(Span(len(text), len(text) + len(piece), label))
        text += piece
    return TaggedText(text, spans)

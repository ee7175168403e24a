"""From a teacher's subwords and tags to the student's."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from support import loaded

import ner_app
from ner_app.distillation.passages import MASK, Passage
from ner_app.distillation.subwords import SubwordReader
from ner_app.distillation.teachers import Teacher, open_teacher
from ner_app.encoder.vector_sources import SubwordTokenizer
from ner_app.errors import ModelError
from ner_app.layers.crf import legal_moves
from ner_app.tasks import get_task
from ner_app.tasks.ner.data import TaggedText
from ner_app.tasks.ner.decoding import Decoder
from ner_app.tasks.ner.distillation import entity_labels, to_bioes
from ner_app.tasks.ner.tags import tag_names
from ner_app.text.schemes import to_spans, to_tags
from ner_app.text.spans import Span
from ner_app.text.tokenizer import Tokenizer

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "Ted", "##dy", "Os", "##lo", "."]


def reader(network, longest, **options):
    subwords = SubwordTokenizer.word_piece(PIECES, lowercase=False)
    subwords.prefix, subwords.suffix = [2], [3]
    return SubwordReader(subwords, network, len(PIECES), longest, "a", **options)


def echo(ids):
    """A tiny teacher whose answer for a subword is that subword."""
    return 30.0 * (ids[..., None] == np.arange(len(PIECES)))


@pytest.mark.parametrize("longest", [5, 10, 18, 512])
def test_a_word_takes_its_first_subword_in_any_window(longest):
    def network(ids):
        assert ids.shape[1] <= longest and (ids[:, 0] == 2).all() and (ids == 3).sum() == len(ids)
        return echo(ids)

    words = ["Teddy", "a", "\u200b", "Oslo.", MASK, "王", "\ud800"]
    firsts = ["Ted", "a", None, "Os", "a", "[UNK]", "[UNK]"]
    found = reader(network, longest).tag([words * 9, ["\u200b"], ["Oslo"], words])
    answers = [PIECES[row.argmax()] if row.any() else None for row in found]
    assert answers == [*firsts * 9, None, "Os", *firsts]


def test_a_word_may_take_the_mean_of_its_subwords():
    found = reader(echo, longest=5).word_means([["\u200b", "Teddy", "a", "Oslo.", "\u200b"]])
    expected = np.zeros((5, len(PIECES)))
    expected[1, [6, 7]], expected[2, 5], expected[3, [8, 9, 10]] = 15, 30, 10
    np.testing.assert_allclose(found, expected)


def test_a_network_that_minds_padding_gets_none():
    def network(ids):
        assert (ids >= 0).all()
        return echo(ids)

    sentences = [["a"], ["Oslo", "a"], ["."], ["Teddy", "a", "a"]]
    unpadded = reader(network, 512, ignores_padding=False).tag(sentences)
    np.testing.assert_array_equal(unpadded, reader(echo, 512).tag(sentences))


def test_a_long_text_is_classified_whole():
    counting = reader(lambda ids: echo(ids).sum(axis=1) / 30, longest=6)
    logits = np.log(counting.classify(["a " * 8 + ". " * 4, "Teddy"]))
    assert logits[0, [5, 10]] - logits[0, 0] == pytest.approx([8 / 3, 4 / 3], abs=1e-5)
    assert logits[1, [6, 7]] - logits[1, 0] == pytest.approx([1, 1], abs=1e-5)


@pytest.mark.parametrize(
    "tags", ["O B-X I-X B-Y I-Y", "I-Y O I-X", "O X Y", "O B-X I-X E-X S-X", "O B-X I-X L-X U-X"]
)
def test_tag_probabilities_match_enumeration(tags):
    tags, lengths = tags.split(), np.array([3, 1, 2])
    given = np.random.default_rng(0).dirichlet(np.ones(len(tags)), lengths.sum())
    own = tag_names(entity_labels(tags))
    expected = np.zeros((lengths.sum(), len(own)))
    for first, length in zip(lengths.cumsum() - lengths, lengths, strict=True):
        steps = first + np.arange(length)
        for path in product(range(len(tags)), repeat=length):
            read = to_tags(to_spans([tags[tag] for tag in path]), length, "bioes")
            expected[steps, list(map(own.index, read))] += given[steps, path].prod()
    np.testing.assert_allclose(to_bioes(given, tags, lengths), expected, atol=1e-9)


def test_our_own_tag_probabilities_match_enumeration():
    random, legal = np.random.default_rng(0), legal_moves(tag_names(["X", "Y"]))
    moves = np.where(legal, random.normal(size=legal.shape), -np.inf)
    scores, lengths = random.normal(size=(3, 3, 9)), np.array([3, 1, 2])
    found = Decoder(moves).tag_probabilities(scores, lengths)
    for row, length in enumerate(lengths):
        expected, steps = np.zeros((length, 9)), np.arange(length)
        for path in product(range(9), repeat=length):
            total = scores[row, steps, path].sum() + moves[(9, *path), (*path, 9)].sum()
            expected[steps, path] += np.exp(total)
        np.testing.assert_allclose(found[row, :length], expected / expected[0].sum(), atol=1e-9)


def test_our_own_teacher_answers_a_sentence_alike_in_any_company(tmp_path):
    teacher = open_teacher(get_task("ner"), loaded("ner", tmp_path / "model"), None)
    passages = [
        Passage(0, text, text.split()) for text in ("Oslo", "Teddy visited the film", "a I")
    ]
    alone = np.concatenate([teacher([passage]) for passage in passages])
    np.testing.assert_allclose(teacher(passages), alone, atol=1e-5)
    np.testing.assert_allclose(alone.sum(axis=1), 1, atol=1e-5)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("ner_app.distillation.teachers.find_spec", lambda name: None)
    with pytest.raises(ModelError, match=r"install .*\[teachers\]"):
        open_teacher(get_task("ner"), "owner/model", None)


class ByLength(Teacher):
    """A teacher of one's own, which calls a text long if it has more than three words."""

    name = fingerprint = "by-length"
    labels = ("long", "short")
    size = 0

    def __call__(self, passages):
        return np.eye(2)[[int(len(passage.text.split()) <= 3) for passage in passages]]


@pytest.mark.slow
def test_a_teacher_may_be_an_object_of_ones_own():
    texts = [" ".join(words) for count in (2, 5) for words in product("abcde", repeat=count)]
    texts = texts[:25] * 8 + texts[25::15]
    student = ner_app.distill("sentiment", texts, teacher=ByLength(), units=16, vectors="none")
    assert [student(text).label for text in ("e a", "e d c b a")] == ["short", "long"]


def test_a_teacher_is_judged_on_whole_given_tokens_as_a_tagger_is():
    def teach(passages):
        """Mark the word "Dutch" and no other, whatever token it is a part of."""
        names = tag_names(["MISC"])
        words = [word for passage in passages for word in passage.words]
        tags = [names.index("S-MISC" if word == "Dutch" else "O") for word in words]
        return np.eye(len(names))[tags]

    text = "A Dutch-based firm"
    given = TaggedText(text, [Span(2, 13, "MISC")], [(0, 1), (2, 13), (14, 18)])
    raw = TaggedText(text, [Span(2, 7, "MISC")])
    soft_tags = get_task("ner").soft_labels()
    assert soft_tags.score(teach, ["MISC"], Tokenizer.build(), [given, raw]) == 1


@pytest.mark.parametrize(
    ("text", "words", "said", "expected"),
    [
        ("1. Ann", "1 . Ann", "O B-PER B-PER", "O O S-PER"),
        ("(1.) Ann", "( 1 . ) Ann", "O O I-PER I-PER B-PER", "O O O O S-PER"),
        ("Ann Jr. sat", "Ann Jr . sat", "B-PER I-PER I-PER O", "B-PER I-PER E-PER O"),
        ("Ann, Bo", "Ann , Bo", "B-PER O B-PER", "S-PER O S-PER"),
        ("(@ann)", "( @ ann )", "O B-PER I-PER O", "O B-PER E-PER O"),
    ],
)
def test_a_mark_that_ends_a_word_starts_no_entity(text, words, said, expected):
    outputs = ["O", "B-PER", "I-PER"]
    one_hot = np.eye(3)[[outputs.index(tag) for tag in said.split()]]
    network = SimpleNamespace(tag=lambda sentences: one_hot)
    passage = Passage(0, text, words.split())
    bioes = get_task("ner").soft_labels().from_subwords(network, outputs, [passage])
    assert [tag_names(["PER"])[best] for best in bioes.argmax(axis=1)] == expected.split()

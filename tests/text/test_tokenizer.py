import textwrap
import unicodedata

import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from support import awkward_text

from ner_app.encoder import graph_text
from ner_app.text.tokenizer import Tokenizer

TOKENIZER = Tokenizer.build()


def cut(text, tokenizer=TOKENIZER):
    return " | ".join(" ".join(text[a:b] for a, b in s) for s in tokenizer.sentences(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Roosevelt's U.S. tour cost $3.5 million.", "Roosevelt 's U.S. tour cost $ 3.5 million ."),
        ("Roosevelt 's men did n't, O'Neill can’t", "Roosevelt 's men did n't , O'Neill ca n’t"),
        (
            "Mr. J. Smith of Acme Corp. left at 5:30 p.m.",
            "Mr. J. Smith of Acme Corp. left at 5:30 p.m.",
        ),
        (
            "Paris-based AT&T--1,000 (1/2) Rome/Oslo",
            "Paris - based AT&T -- 1,000 ( 1/2 ) Rome / Oslo",
        ),
        (
            "@ada #Oslo order#48213 a@b.org http://t.co/x.",
            "@ada #Oslo order#48213 a@b.org http://t.co/x .",
        ),
        ("#Oslo#Bergen C#", "#Oslo #Bergen C #"),
        ("_Acme_ __Ada Obi__ snake_case", "_ Acme _ __ Ada Obi __ snake_case"),
        (
            "Leeds-born Yale-educated Nato-led Tamil-controlled well-known Ji-ho",
            "Leeds - born Yale - educated Nato - led Tamil - controlled well-known Ji-ho",
        ),
        (
            '"Go!" She went... So did I. Why?! no',
            '" Go ! " | She went ... | So did I . | Why ?! no',
        ),
        ("the end.Then No. 1", "the end . Then No. 1"),
        ("Guests:\r\nAda Obi\r\nLi Na\r\n \r\nnext", "Guests : | Ada Obi | Li Na | next"),
        ("Ada Obi\tOslo\tsales   Acme  Ltd", "Ada Obi | Oslo | sales | Acme Ltd"),
        (
            "Head of Sales, Northwind Traders\nLeeds",
            "Head of Sales , Northwind Traders | Leeds",
        ),
        (
            "we flew there in May with my old friend Ada\nBo: so did we",
            "we flew there in May with my old friend Ada | Bo : so did we",
        ),
        ("in Porto.and so.On", "in Porto . and so . On"),
        ("Bath.afterwards", "Bath . afterwards"),
        (
            "ada.obi@x.org bbc.co.uk www.a.shop notes.txt",
            "ada.obi@x.org bbc.co.uk www.a.shop notes.txt",
        ),
        ("Lyon-Turin US-China X-Men COVID-19", "Lyon - Turin US - China X-Men COVID-19"),
        (":-( well;-) :D <3 (see: it)", ":-( well ;-) :D <3 ( see : it )"),
        ("王小明在IBM工作。「はい！」次", "王 小 明 在 IBM 工 作 。 | 「 は い ！ 」 | 次"),
        ("Cafe\u0301👩‍👩‍👧👍🏽a\u200bb Mün\xadchen", "Cafe\u0301 👩‍👩‍👧 👍🏽 a b Mün\xadchen"),
        ("Москва, नई दिल्ली। 서울", "Москва , नई दिल्ली । | 서울"),
        (" \t\x00", ""),
    ],
)
def test_tokens_and_sentences(text, expected):
    assert cut(text) == expected


@pytest.mark.parametrize("width", range(40, 101, 6))
def test_wrapping_a_paragraph_changes_none_of_its_sentences(width):
    paragraph = (
        "Last spring the trustees of the museum asked Ana Maria Duarte and Tom van Dijk to visit "
        "the Royal Botanic Gardens in Kew. They wrote to the New Zealand High Commission as well, "
        "and then they waited for Sir Alan Whitfield to answer their letter from Buenos Aires."
    )
    assert cut(textwrap.fill(paragraph, width)) == cut(paragraph)


def test_the_first_tokenizer_cuts_as_it_did():
    text = "Ada\nObi\tin Porto.and Lyon-Turin :-("
    assert cut(text, Tokenizer.build(version=1)) == "Ada Obi in Porto.and Lyon-Turin : - ("


def test_the_second_tokenizer_cuts_as_it_did():
    text = "#Oslo#Bergen _Acme_ Leeds-born"
    assert cut(text, Tokenizer.build(version=2)) == text


def test_every_decomposed_letter_reads_as_the_composed_one():
    letters = [c for c in map(chr, range(0x10000)) if unicodedata.is_normalized("NFC", c)]
    composed = [c for c in letters if not unicodedata.is_normalized("NFD", c)]
    decomposed = [unicodedata.normalize("NFD", c) for c in composed]
    assert len(composed) > 12_000
    assert TOKENIZER.composed(decomposed) == composed
    text = "É. Zoë-Renée vit à Besançon. 서울"
    apart = unicodedata.normalize("NFD", text)
    assert unicodedata.normalize("NFC", cut(apart)) == cut(text)
    assert TOKENIZER.fold(["👍🏽", "❤️"]) == ["👍", "❤"]


def test_split_characters_and_single_characters():
    assert cut("order#48213 a-b·c", Tokenizer.build("#")) == "order # 48213 a-b · c"
    assert cut("1963年 CEO", Tokenizer.build(by_character=True)) == "1 9 6 3 年 C E O"


def test_folding_keeps_lengths():
    assert TOKENIZER.fold(["İzmir", "DON’T", "ＩＢＭ", "", "\ud800"]) == [
        "izmir",
        "don't",
        "ibm",
        "",
        "\ufffd",
    ]


@given(st.lists(awkward_text | st.text(st.characters()), max_size=4))
def test_tokens_cover_every_visible_character_whatever_the_neighbours(texts):
    together = TOKENIZER.split(texts)
    for number, text in enumerate(texts):
        own = together.text == number
        tokens = list(zip(together.starts[own], together.ends[own], strict=True))
        assert tokens == TOKENIZER.tokens(text)
        assert together.opens_sentence[own].sum() == len(TOKENIZER.sentences(text))
        covered = [place for start, end in tokens for place in range(start, end)]
        assert covered == sorted(set(covered))
        assert {p for p, c in enumerate(text) if c.isprintable() and c != " "} <= set(covered)
    places = zip(together.text, together.starts, together.ends, strict=True)
    assert together.words == [texts[number][start:end] for number, start, end in places]


WITH_CLITICS = TOKENIZER.with_clitics({"prefixes": ["l'", "ted"], "suffixes": ["에서", "velt"]})


@tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
def split_in_graph(texts):
    found = graph_text.split(WITH_CLITICS, texts)
    origins = tf.gather(found.origins, found.text)
    return found.starts - origins, found.ends - origins, found.text, found.opens_sentence


def assert_twins_agree(texts):
    found = [column.numpy().tolist() for column in split_in_graph(tf.constant(texts, tf.string))]
    assert found == [column.tolist() for column in WITH_CLITICS.split(texts)[1:]]


@settings(max_examples=300)
@given(st.lists(awkward_text, max_size=4))
def test_the_tensorflow_twin_agrees(texts):
    assert_twins_agree(texts)


@settings(max_examples=100)
@given(st.lists(st.lists(st.sampled_from(["Ada", "went over there", "Bo:", "\t"]), max_size=9)))
def test_the_tensorflow_twin_agrees_on_lines(lines):
    assert_twins_agree(["\n".join(map(" ".join, lines)), "a\nb"])


def test_the_tensorflow_twin_agrees_on_every_code_point():
    codes = [*range(0xD800), *range(0xE000, 0x110000)]
    assert_twins_agree(["a".join(map(chr, codes))])


def test_text_that_is_already_cut_is_split_only_at_spaces():
    text = " mr. <unk> did n't pay $ N for a,b 王明\t3\\/4 "
    assert Tokenizer.build(by_space=True).split([text]).words == text.split()

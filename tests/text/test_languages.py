import csv
from collections import Counter
from unittest.mock import ANY

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import awkward_text

from ner_app.text.languages import ReadingCheck, main_languages

TEXTS = {
    "de": "Die Lieferung kam zu spät und der Karton war nicht ganz.",
    "fr": "Le colis est arrivé hier avec deux jours de retard.",
    "es": "El hotel estaba muy sucio y la comida era mala.",
    "pt": "A encomenda não chegou e ninguém respondeu ao meu pedido.",
    "it": "Il treno per Milano è partito con molto ritardo.",
    "nl": "Het pakket is niet op tijd aangekomen en de doos was kapot.",
    "sv": "Paketet kom inte fram och jag är mycket besviken.",
    "pl": "Przesyłka nie dotarła na czas i jest bardzo zniszczona.",
    "tr": "Paket çok geç geldi ve kutu da ezilmişti.",
}


ENGLISH_MODEL = ReadingCheck(["LATIN"], ["en"])
CHINESE_MODEL = ReadingCheck(["CJK", "LATIN"], ["zh"])


def other_language(text, known):
    unread = ReadingCheck(["LATIN"], known)(text)
    return unread and unread.language


@pytest.mark.parametrize("language", TEXTS)
def test_another_language_is_named_and_its_own_is_not(language):
    assert other_language(TEXTS[language], ["en"]) == language
    assert other_language(TEXTS[language], [language]) is None
    assert other_language("The parcel came late and it was open.", [language]) == "en"


@pytest.mark.parametrize(
    "text",
    [
        "Charles de Gaulle, Oscar de la Renta, Ludwig van der Rohe",
        "Los Angeles, Las Vegas, El Paso, La Jolla, Des Moines",
        "We had pie à la mode at the Café de la Paix.",
        "old habits die hard in the end",
        "apples, e.g. red ones, i.e. not green ones",
        "She said “je ne sais pas” and then she left the room with all of her friends.",
        "N. Hussain c Saeed Anwar b Waqar Younis 12",
        "Y. Chen, E. Rossi o 3 x 4",
        "for n from l to j",
        "y i k e s",
        "this is s o   v e r y   b a d",
        "y'know, u o me a coffee ya",
        "RBI net buyer of dollars, purchases over 5 billion",
        "see http://t.co/na/je/se and mail de.la@por.que",
        "Zoë’s résumé, a naïve café",
        "no",
        "",
    ],
)
def test_names_and_loans_leave_a_text_english(text):
    assert other_language(text, ["en"]) is None


def test_a_long_text_is_judged_by_all_of_it():
    english = "It was the end of the day and we were on our way home. "
    assert other_language(english * 10 + (TEXTS["de"] + " ") * 300, ["en"]) == "de"
    assert other_language((TEXTS["de"] + " ") * 10 + english * 300, ["en"]) is None


def test_a_corpus_in_many_languages_or_in_none_is_given_none():
    def of(*languages):
        text = " ".join(TEXTS[language] for language in languages)
        return main_languages(Counter(text.lower().split()))

    assert of("de") == ["de"]
    assert of("de", "fr", "sv") == []
    assert main_languages(Counter("red shoes size nine".split())) == []


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Ľudia sa tu majú veľmi dobre a je to tak.", "Slovak"),
        ("Řeka je tu velmi špinavá a to se nemění.", "Czech"),
        ("To je tak, ale pre mňa ako po starom.", "Slovak"),
        ("Je to tak od rána do večera.", "Czech or Slovak"),
    ],
)
def test_neighbours_are_told_apart_by_their_letters_or_named_together(text, name):
    assert ENGLISH_MODEL(text) == ([(0, len(text), name)], 1, name, ANY, True)


@pytest.mark.parametrize(
    ("text", "parts", "is_unreadable"),
    [
        ("Ужасный товар!", ["Ужасный товар"], True),
        (
            "The hotel was fine, но очень шумно, and the food was ужасно.",
            ["но очень шумно", "ужасно"],
            False,
        ),
        ("ужасно https://example.org/some/long/address @somebody", ["ужасно"], True),
        ("Samsung Galaxy ужасный", ["ужасный"], True),
        ("iphone 手机很差", ["手机很差"], True),
        ("they wrote नमस्ते on the door", ["नमस्ते"], False),
        ("they wrote 好 on the door", ["好"], False),
        ("я", ["я"], True),
    ],
)
def test_parts_in_other_scripts_are_found(text, parts, is_unreadable):
    for _ in range(2):  # the second time, the check knows the characters
        unread = ENGLISH_MODEL(text)
        assert [text[start:end] for start, end, _ in unread.spans] == parts
        assert unread.is_unreadable == is_unreadable


def test_the_share_counts_letters():
    unread = ENGLISH_MODEL("it was very good, 100% но дорого!!!")
    assert unread.share == pytest.approx(8 / 21)
    assert unread.spans == [(23, 32, "Cyrillic script")]


@pytest.mark.parametrize(
    "text", ["", "2024 👍🏽", "an α-helix of 5 µm", "Hawaiʻi’s cafe\u0301", "ＩＢＭ is 𝐛𝐨𝐥𝐝"]
)
def test_symbols_and_other_forms_of_latin_letters_are_read(text):
    assert ENGLISH_MODEL(text) is None


def test_the_language_of_an_unread_script_is_never_the_models_own():
    assert ENGLISH_MODEL("Прекрасный замечательный фильм of the year").language is None
    assert ENGLISH_MODEL("Это было очень плохо, и мы ушли.").language == "ru"
    assert ENGLISH_MODEL("他住在北京。").language == "zh"
    assert ENGLISH_MODEL("田中さんは東京に住んでいます。").language == "ja"


def test_a_chinese_model_reads_english_phrases_but_not_english_or_japanese():
    assert CHINESE_MODEL("这款 state of the art 手机真好用，人々都说好") is None
    assert CHINESE_MODEL("She lives in Leeds with her family.").language == "en"
    assert CHINESE_MODEL("田中さんは東京に住んでいます。").is_unreadable


def test_a_model_that_lists_nothing_is_trusted_with_everything():
    assert ReadingCheck([], [])("Это " + TEXTS["de"]) is None


@given(awkward_text | st.text())
def test_unread_parts_are_ordered_places_in_any_text(text):
    if unread := ENGLISH_MODEL(text):
        edges = [edge for start, end, _ in unread.spans for edge in (start, end)]
        assert edges == sorted(set(edges))
        assert edges[-1] <= len(text)
        assert 0 < unread.share <= 1


def test_no_comment_in_goemotions_is_taken_for_another_language(shared):
    with (shared / "data/goemotions/dev.csv").open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    assert len(texts) > 4000
    assert not [text for text in texts if (unread := ENGLISH_MODEL(text)) and unread.is_unreadable]

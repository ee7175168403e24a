from collections import Counter

import pytest

from ner_app.text.languages import main_languages, other_language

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
        return main_languages(Counter(" ".join(TEXTS[one] for one in languages).lower().split()))

    assert of("de") == ["de"]
    assert of("de", "fr", "sv") == []
    assert main_languages(Counter("red shoes size nine".split())) == []

import warnings

import pytest

import ner_app
from ner_app import NerAppWarning


@pytest.mark.parametrize("name", ["en-ner", "en-sentiment"])
def test_each_text_in_an_unseen_script_says_so_among_many_that_are_not(name):
    texts = ["Zoë’s café in Oslo."] * 50 + ["Пётр живёт в Москве.", "2024", "他住在北京。"]
    model = ner_app.load(name)
    with pytest.warns(NerAppWarning, match="Cyrillic") as caught:
        *usual, russian, number, chinese = model.pipe(texts)
    assert ["Cyrillic" in str(warning.message) for warning in caught] == [True, False]  # and Han
    assert not any(
        result.warnings or "warnings" in result.to_record() for result in [*usual, number]
    )
    assert "Cyrillic script" in russian.warnings[0]
    assert chinese.to_record()["warnings"] == chinese.warnings != []


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("en-ner", "他住在北京。", "in Han script.*--model zh-ner"),
        (
            "en-ner",
            "Sie wohnt mit ihrer Familie in der Nähe von Köln.",
            "German.*--model multi-ner",
        ),
        (
            "en-entities",
            "Il habite à Lyon avec sa femme et ses enfants.",
            "French.*--model multi-ner",
        ),
        ("zh-ner", "She lives in Leeds with her family.", "English.*--model en-ner"),
        ("multi-ner", "그는 서울에 살고 있습니다.", "ner-app train ner"),
        ("en-ner", "田中さんは東京に住んでいます。", "--model multi-ner"),
        (
            "en-sentiment",
            "La comida estaba muy fría y el servicio fue lento.",
            "Spanish.*ner-app train",
        ),
    ],
)
def test_a_text_in_another_language_names_the_model_that_can_read_it(name, text, advice):
    with pytest.warns(NerAppWarning, match=advice):
        assert ner_app.load(name)(text).warnings


@pytest.mark.parametrize("texts", [["Ada flew to Oslo.", "Bob works at IBM."], ["Ada flew."]])
def test_sentences_given_as_tokens_are_pointed_to_pipe(texts):
    with pytest.warns(NerAppWarning, match="`pipe`"):
        ner_app.load("en-ner")(texts)


def test_a_token_with_a_space_among_others_is_no_mistake():
    with warnings.catch_warnings(action="error"):
        assert ner_app.load("en-ner")(["Ada", "saw", "New York", "."]).entities


def test_a_text_in_an_unseen_script_gets_no_label_and_its_record_says_why():
    with pytest.warns(NerAppWarning):
        terrible, mixed = ner_app.load("en-sentiment").pipe(
            ["Ужасный товар", "The box arrived late and broken, ужасный товар и сервис"]
        )
    assert terrible.to_record()["label"] is terrible.score is None
    assert "Cyrillic script" in terrible.to_record()["warnings"][0]
    assert mixed.label == "negative"
    start = mixed.text.index("ужасный")
    assert f"characters {start} to {len(mixed.text)}" in mixed.warnings[0]


@pytest.mark.parametrize("name", ["en-ner", "zh-ner", "multi-ner"])
def test_no_model_recommends_itself(name):
    texts = ["Σήμερα είναι μια ωραία μέρα", "他住在北京。", "She lives in Leeds with her family."]
    for notice in filter(None, ner_app.load(name).reading_notices(texts)):
        assert name not in notice.remedy


def test_a_text_in_another_language_gets_no_label():
    with pytest.warns(NerAppWarning, match="Spanish"):
        result = ner_app.load("en-sentiment")("La comida estaba muy fría y el servicio fue lento.")
    assert result.label is None

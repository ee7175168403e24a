import json
import pickle
import warnings

import pytest
from hypothesis import given
from support import awkward_text, run

import ner_app
from ner_app.store.folder import catalogue
from ner_app.tasks.ner import by_language
from ner_app.text.routing import Router

ENGLISH = "Amina Yusuf flew from Nairobi to London with her sister."
GERMAN = "Gestern hat Anna Schmidt in Köln gesprochen."
CHINESE = "鲁迅生于浙江绍兴，曾在北京大学任教。"
RUSSIAN = "Антон Чехов родился в Таганроге."
JAPANESE = "夏目漱石は東京で生まれた。"
THAI = "กรุงเทพเป็นเมืองหลวง"


@pytest.fixture(scope="module")
def taggers():
    return ner_app.load(threads=1)


def models_of(router, text):
    [parts] = router.parts([text])
    return [part.label for part in parts]


@pytest.mark.parametrize(
    "text",
    [
        GERMAN,
        RUSSIAN,
        "La population de la commune est de 300 habitants.",
        "Il devient ministre en 1981 dans le gouvernement Mauroy.",
        "L'album sort en France le 3 mai.",
        "Marie Curie est née à Varsovie.",
        "Wisła przepływa przez Kraków.",
        "Zespół powstał w 1982 roku.",
        "Pedro Sánchez visitó Barcelona el lunes.",
        "Mark Rutte sprak gisteren met studenten uit Den Haag.",
        "Sanna Marin vieraili eilen Turussa ja tapasi opiskelijoita.",
        "DIE LIEFERUNG KAM ZU SPÄT UND WAR NICHT GANZ",
        "Mark Rutte sprak gisteren in Den Haag.",
        "Bitte schicken Sie das Paket an Jürgen Achterberg. Im Jahr 2019 wurden Häuser gebaut.",
        "Ich bin Anna. Wir sind da.",
    ],
)
def test_other_languages_go_to_the_multilingual_tagger(taggers, text):
    assert models_of(taggers.router, text) == ["multi-ner"]


@pytest.mark.parametrize(
    "text",
    [
        "Oslo",
        "Zoë emailed Björn",
        "Great café!",
        "Maria das Dores emailed Ludwig van der Rohe",
        "José García, São Paulo",
        "Charles de Gaulle, Oscar de la Renta, Ludwig van der Rohe",
        "ping oluwaseun adeyemi asap",
        "metformin hydrochloride 500mg tabs",
        "omg sooo tired lol #nuitblanche @le_chef_de_la_rue",
        "kubectl get pods -n kube_system",
        "Wojciech Szczęsny\nÉlodie Dupré\nÇağla Öztürk\nÅsa Lindqvist",
        "He met 习近平 in Beijing on Monday.",
        "12:30 :-)",
    ],
)
def test_short_or_doubtful_text_stays_with_the_english_tagger(taggers, text):
    assert models_of(taggers.router, text) == ["en-ner"]


def test_han_goes_to_the_chinese_tagger_even_among_latin_names(taggers):
    for text in CHINESE, "Apple发布了新的iPhone", "北京":
        assert models_of(taggers.router, text) == ["zh-ner"]


def test_a_script_goes_to_whichever_model_learns_it(taggers):
    scripts = {
        "en": ["LATIN"],
        "many": ["LATIN", "CJK", "HIRAGANA", "KATAKANA"],
        "zh": ["CJK", "LATIN"],
        "ru": ["CYRILLIC"],
    }
    router = Router(scripts, "en", "many", taggers.tokenizer, ["sister"])
    texts = ENGLISH, CHINESE, JAPANESE, "東京タワー", f"東京大学\n\n{JAPANESE}", RUSSIAN, THAI
    expected = "en", "zh", "many", "many", "many", "ru", "many"
    assert [models_of(router, text) for text in texts] == [[model] for model in expected]
    assert models_of(router, JAPANESE + CHINESE) == ["many", "zh"]

    scripts["many"] = ["LATIN"]
    assert models_of(router, JAPANESE) == ["zh"]


def test_a_doubtful_sentence_follows_the_greater_part_of_its_text(taggers):
    heading = "Anna Schmidt\n\n"
    assert models_of(taggers.router, heading + GERMAN) == ["multi-ner"]
    headline = "Toyota soars while Nissan slumps. "
    assert models_of(taggers.router, headline + GERMAN) == ["en-ner", "multi-ner"]
    mostly_english = f"{heading}{GERMAN} {ENGLISH} {ENGLISH}"
    assert models_of(taggers.router, mostly_english) == ["en-ner", "multi-ner", "en-ner"]


def test_a_mixed_text_gets_what_each_tagger_finds_in_its_sentence(taggers):
    sentences = {"en-ner": ENGLISH, "zh-ner": CHINESE, "multi-ner": GERMAN}
    text = " ".join(sentences.values())
    expected = []
    for name, sentence in sentences.items():
        shift = text.index(sentence)
        for entity in taggers[name](sentence).entities:
            expected.append((shift + entity.start, entity.text, entity.label, name))

    documents = list(taggers.pipe([GERMAN, text, "", ENGLISH], context=False))
    assert [document.text for document in documents] == [GERMAN, text, "", ENGLISH]
    assert [(e.start, e.text, e.label, e.model) for e in documents[1].entities] == expected
    assert {name for *_, name in expected} == set(sentences)
    assert not any(document.warnings for document in documents)
    assert list(documents[1].to_frame()["model"]) == [name for *_, name in expected]


def test_the_vote_keeps_each_entitys_model(taggers):
    document = taggers(f"{ENGLISH} Yusuf won. {GERMAN} Schmidt hat dort nicht gewonnen.")
    assert all(entity.model for entity in document.entities)


@pytest.mark.filterwarnings("ignore::ner_app.NerAppWarning")
@given(text=awkward_text)
def test_offsets_hold_for_any_text(taggers, text):
    entities = taggers(f"{text} {GERMAN} {text}").entities
    assert all(f"{text} {GERMAN} {text}"[e.start : e.end] == e.text for e in entities)
    assert [e.start for e in entities] == sorted(e.start for e in entities)


def test_a_script_that_no_tagger_learned_is_named_with_its_place_in_the_whole_text():
    text = f"{ENGLISH}\n\n{THAI}"
    with pytest.warns(ner_app.NerAppWarning, match="Thai"):
        [warning] = ner_app.load()(text).warnings
    assert f"characters {text.index(THAI)} to {len(text)}" in warning


def test_only_the_needed_taggers_are_loaded(monkeypatch, capsys):
    opened = []
    open_shipped = by_language.open_shipped
    monkeypatch.setattr(
        by_language, "open_shipped", lambda *given: opened.append(given[0]) or open_shipped(*given)
    )
    with warnings.catch_warnings(action="error"):
        run("tag", "--format", "jsonl", CHINESE, "", CHINESE)
    records = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert opened == ["zh-ner"]
    assert {entity["model"] for entity in records[0]["entities"]} == {"zh-ner"}


def test_rules_tokens_and_filters_work_in_any_language(tmp_path):
    rules = tmp_path / "rules.csv"
    rules.write_text("pattern,label\ngesprochen,VERB\n")
    taggers = pickle.loads(pickle.dumps(ner_app.load(rules=rules)))
    document = taggers(GERMAN[:-1].split(), types="VERB,LOC")
    assert [(e.text, e.source, e.model) for e in document.entities] == [
        ("Köln", "model", "multi-ner"),
        ("gesprochen", "rule", "multi-ner"),
    ]
    assert document.to_record()["tokens"] == GERMAN[:-1].split()


def test_a_named_tagger_adds_no_model(taggers):
    assert "model" not in taggers["en-ner"](ENGLISH).to_record()["entities"][0]


def test_what_needs_one_model_says_so(taggers):
    with pytest.raises(ner_app.NerAppError, match="needs one model"):
        ner_app.evaluate(taggers, "data.conll")


def test_the_help_names_every_shipped_model():
    for model in catalogue():
        assert f"`{model.name}`" in ner_app.load.__doc__

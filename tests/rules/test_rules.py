import itertools
import json
import pickle
import re
import unicodedata
from dataclasses import asdict
from pathlib import Path

import numpy as np
import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, awkward_text, run

import ner_app
from ner_app.errors import DataError, NerAppWarning, SettingsError
from ner_app.rules.matchers import Match, Rule, phrase_key
from ner_app.rules.rule_set import RuleSet, read_rules
from ner_app.tasks.ner.constraints import constrain
from ner_app.tasks.ner.decoding import Decoder
from ner_app.tasks.ner.tags import tag_names
from ner_app.text.tokenizer import Tokenizer

TOKENIZER = Tokenizer.build()
CATALOGUE = (
    "pattern,label,id,kind\nAcme Rocket,PRODUCT,p1,\nrocket,PART,,phrase\nParis,O,,\n"
    "\\d{5},ORDER,,regex\n"
)


@pytest.fixture(autouse=True)
def catalogue(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.csv").write_text(CATALOGUE)


def found(rules, text):
    rules = rules if isinstance(rules, RuleSet) else RuleSet(rules)
    return [
        (text[m.start : m.end], m.label) for m in rules.find([text], TOKENIZER.split([text]))[0]
    ]


@pytest.mark.parametrize(
    ("phrase", "text", "expected"),
    [
        ("New York", "in NEW \n york.", "NEW \n york"),
        ("Café Noël", unicodedata.normalize("NFD", "at café noël"), "cafe\u0301 noe\u0308l"),
        ("Straße", "STRASSE 5", "STRASSE"),
        ("iPhone 15", "an ｉＰｈｏｎｅ15!", "ｉＰｈｏｎｅ15"),
        ("AT&T", "AT & T rose", "AT & T"),
        ("Ben's", "at Ben’s place", "Ben’s"),
        ("don't panic", "Don't Panic!", "Don't Panic"),
        ("Vitamin C", "Take vitamin C.", "vitamin C"),
        ("Yahoo! Japan", "to Yahoo! Japan now", "Yahoo! Japan"),
        ("北京 大学", "他在北京大学读书", "北京大学"),
        ("no table", "a notable one", None),
        ("cat", "concatenate the cats, cat-flap", None),
        ("Ohio", "an Ohio-based firm", "Ohio"),
        ("do", "don't", None),
    ],
)
def test_a_phrase_matches_whole_tokens_in_any_spelling(phrase, text, expected):
    assert found([Rule(phrase, "X")], text) == ([(expected, "X")] if expected else [])


words = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(" ".join)


@given(st.lists(words, min_size=1, max_size=5), st.lists(st.lists(words).map(" ".join), min_size=1))
def test_phrases_agree_with_trying_every_stretch(phrases, texts):
    rules = RuleSet(Rule(phrase, "X") for phrase in phrases)
    for text, matches in zip(texts, rules.find(texts, TOKENIZER.split(texts)), strict=True):
        places = itertools.combinations(range(len(text) + 1), 2)
        kept = []
        for a, b in sorted(places, key=lambda place: place[0] - place[1]):
            if text[a:b] in phrases and all(b <= start or end <= a for start, end in kept):
                kept.append((a, b))
        assert [match[:2] for match in matches] == sorted(kept)


@given(awkward_text, st.sampled_from([r"[a-z]+", r"[^a-z \n]", r"o*", r"^.", r"[0-9]\.[0-9]"]))
def test_expressions_agree_with_python(text, pattern):
    expected = [one.strip() for one in re.findall(pattern, text) if one.strip()]
    assert [one for one, _ in found([Rule(pattern, "X", kind="regex")], text)] == expected


def test_no_expression_hangs_and_a_long_text_loses_no_match():
    assert found([Rule("(a+)+$", "X", kind="regex")], "a" * 5000 + "!") == []
    text = "é7 " * 400 + "é" * 9000 + "8" * 9000
    numbers = [one for one, _ in found([Rule(r"\d+", "X", kind="regex")], text)]
    assert numbers == ["7"] * 400 + ["8" * 9000]


def test_every_form_of_a_table_gives_the_same_rules():
    expected = list(read_rules("rules.csv").rules)
    assert expected[0] == Rule("acme rocket", "PRODUCT", "p1") and expected[3].kind == "regex"
    frame = pandas.read_csv("rules.csv")
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_parquet("a.parquet")
    frame.to_excel("a.xlsx", index=False, startrow=2)
    frame.rename(columns=str.title).to_csv("a.txt", sep=";", index=False, encoding="utf-16")
    for source in (frame, "a.jsonl", "a.parquet", "a.xlsx", "a.txt"):
        assert list(read_rules(source).rules) == expected


def test_spacy_patterns_keep_their_letter_case():
    patterns = [[{"LOWER": "san"}, {"LOWER": "josé"}], [{"ORTH": "US"}], "Apple"]
    Path("a.jsonl").write_text(
        "\n".join(json.dumps({"label": "X", "pattern": p}) for p in patterns)
    )
    rules = read_rules("a.jsonl")
    for each in rules, pickle.loads(pickle.dumps(rules)):
        matches = found(each, "Tell us of the US, SAN JOSÉ, an apple and Apple")
        assert [text for text, _ in matches] == ["US", "SAN JOSÉ", "Apple"]


def test_a_table_with_no_kind_tells_expressions_from_phrases():
    expressions = [r"ORD-\d{6}", "[A-Z]{2}[0-9]+", "(?i)acme.?corp", "^x+$"]
    phrases = ["C++", "AT&T (UK)", "Yahoo!", "[draft]", "what?", "A*STAR", "$5.00", "a | b"]
    rules = read_rules(pandas.DataFrame({"pattern": expressions + phrases, "label": "X"})).rules
    assert [rule.pattern for rule in rules if rule.kind == "regex"] == expressions


def test_rules_that_the_last_release_stored_give_the_same_answers():
    """It stored a spaCy string, and an expression with no `kind`, as phrases in any case."""
    stored = [["who", "ORG", None, "phrase", []], ["ord - \\ d { 6 }", "X", None, "phrase", []]]
    content = json.dumps({"personal": True, "rules": stored}).encode()
    pickled = (
        b"cner_app.rules.rule_set\nrules_from_bytes\n(" + pickle.dumps(content, 3)[2:-1] + b"tR."
    )
    rules = pickle.loads(pickled)
    assert rules.to_bytes() == content
    assert found(rules, "who has ORD-104233, a@example.org") == [
        ("who", "ORG"),
        ("a@example.org", "EMAIL"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("pattern,label,kind\na,X,\n(b,X,regex\n", r"bad:3: '\(b' .*missing \)"),
        ("pattern,label,kind\n(?<=a)b,X,regex\n", "bad:2: .*look-arounds"),
        ("pattern,label,kind\na,X,glob\n", "bad:2: the kind 'glob'"),
        ("pattern,label\na,X\nb,\n", "bad:3: this rule has no label"),
        ("pattern,label\na,X\n ,X\n", "bad:3: this rule has no pattern"),
        ("pattern,label\na,X\nb,c,X\n", "bad:3: this row has 3 cells"),
        ("name,type\nAcme,X\n", "bad:1: .*`pattern` and `label`"),
        ("pattern,label\ncats|dogs,X\n", "bad:2: .*phrase or a regular expression"),
        ("pattern,label\n", "holds no rules"),
        (
            '{"label": "X", "pattern": "a"}\n{"label": "X", "pattern": [{"POS": "X"}]}',
            "bad:2: .*POS",
        ),
        ('{"label": "X", "pattern": [{"LOWER": "a", "OP": "?"}]}\n', "bad:1: .*OP"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(content, message):
    Path("bad").write_text(content)
    with pytest.raises(DataError, match=message):
        read_rules("bad")


def test_a_phrase_with_two_labels_keeps_the_first_and_says_so():
    Path("more.csv").write_text("pattern,label\nROCKET,TOY\n")
    with pytest.warns(NerAppWarning, match=r"more\.csv:2"):
        assert found(read_rules(["rules.csv", "more.csv"]), "Rocket") == [("Rocket", "PART")]


@pytest.mark.parametrize("match", [Match(2, 5, "B"), Match(2, 3, "A"), Match(4, 7, "new")])
def test_the_rest_is_the_best_path_that_agrees_with_the_rule(match):
    text, labels, random = "a b c d", ("A", "B"), np.random.default_rng(0)
    tags = [*tag_names(labels), "O"]  # the last stands for the sentence's edges
    legal = np.array(
        [
            [a[2:] == b[2:] and b[0] in "IE" if a[0] in "BI" else b[0] in "OBS" for b in tags]
            for a in tags
        ]
    )
    moves = np.where(legal, random.normal(size=legal.shape), -1e4)
    _, constraints = constrain([text], TOKENIZER.split([text]), [[match]], labels)
    fixed = {"B": {1: 5, 2: 7}, "A": {1: 4}, "new": {2: 0, 3: 0}}[match.label]
    choices = [[fixed[step]] if step in fixed else range(9) for step in range(4)]
    for scores in random.normal(0, 2, (10, 1, 4, 9)):
        weights = {
            path: np.exp(scores[0, range(4), path].sum() + moves[[-1, *path], [*path, -1]].sum())
            for path in itertools.product(*choices)
        }
        best, lengths = max(weights, key=weights.get), np.array([4])
        spans = Decoder(moves)(constraints.apply(scores, np.array([0]), lengths), lengths)
        assert spans.first.tolist() == [n for n, tag in enumerate(best) if tag in (1, 4, 5, 8)]
        for first, last, probability in zip(
            spans.first, spans.last, spans.probability, strict=True
        ):
            own = slice(first, last + 1)
            share = sum(w for path, w in weights.items() if path[own] == best[own])
            assert probability == pytest.approx(share / sum(weights.values()))


def test_rules_beat_the_network_and_say_so():
    tagger = ner_app.load("en-ner", rules=["rules.csv", "personal"])
    text = "Amina Yusuf of Oslo took an ACME rocket to Paris: order#48213, amina@example.org."
    document = tagger(text)
    assert [(e.text, e.label, e.source, e.id) for e in document.entities] == [
        ("Amina Yusuf", "PER", "model", None),
        ("Oslo", "LOC", "model", None),
        ("ACME rocket", "PRODUCT", "rule", "p1"),
        ("48213", "ORDER", "rule", None),
        ("amina@example.org", "EMAIL", "rule", None),
    ]
    assert [e["source"] for e in document.to_record()["entities"]][1:3] == ["model", "rule"]
    assert [e.text for e in tagger(text, types="person, Order").entities] == [
        "Amina Yusuf",
        "48213",
    ]
    with pytest.raises(SettingsError, match="PRODUCT"):
        tagger(text, types=["DATE"])
    assert pickle.loads(pickle.dumps(tagger))(text) == pickle.loads(pickle.dumps(document))
    assert json.dumps(asdict(document))
    assert ner_app.load("en-ner")("To Paris.").entities[0].source == "model"


def test_a_match_may_be_longer_than_a_window():
    Path("long.csv").write_text("pattern,label,kind\n<.*>,ORG,regex\n")
    text = f"Amina Yusuf said <{'no way ' * 400}> in Oslo"
    entities = ner_app.load("en-ner", rules="long.csv")(text).entities
    assert [(e.label, e.score > 0.5) for e in entities] == [
        ("PER", True),
        ("ORG", True),
        ("LOC", True),
    ]


def test_entities_come_as_tables(capsys):
    Path("a.csv").write_text("id,text\n7,Oslo and OSLO\n8,nothing\n9,An Acme rocket from Oslo\n")
    Path("oslo.csv").write_text("pattern,label\noslo,LOC\n")
    command = "tag", "--input", "a.csv", "--rules", "rules.csv", "--rules", "oslo.csv"
    run(*command, "--per-entity", "--types", "product")
    assert capsys.readouterr().out.splitlines() == [
        "id,text,row,entity,label,start,end,score,source,predicted_id,model",
        "9,An Acme rocket from Oslo,4,Acme rocket,PRODUCT,3,14,1.0,rule,p1,en-ner",
    ]
    run(*command, "--counts", "--output", "counts.xlsx")
    assert list(openpyxl.load_workbook("counts.xlsx").active.values) == [
        ("entity", "label", "mentions", "texts", "id"),
        ("Oslo", "LOC", 3, 2, None),
        ("Acme rocket", "PRODUCT", 1, 1, "p1"),
    ]
    for arguments in (["--counts", "--output", "a.csv"], ["--per-entity", "--output", "a.csv"]):
        run(*command, *arguments, status=1)
    run(*command, "--output", "oslo.csv", status=1)
    assert capsys.readouterr().err.count("which this command reads") == 3


def test_a_batch_of_documents_is_a_frame():
    tagger, texts = ner_app.load("en-ner"), ["Rain fell in Oslo.", "", "Oslo is far from Lima."]
    frame = tagger.pipe(texts).to_frame()
    assert frame[["row", "entity"]].values.tolist() == [[0, "Oslo"], [2, "Oslo"], [2, "Lima"]]
    counts = ner_app.to_frame(list(tagger.pipe(texts)), counts=True)
    assert counts.values.tolist() == [["Oslo", "LOC", 2, 2], ["Lima", "LOC", 1, 1]]
    assert list(ner_app.to_frame([]).columns) == list(frame.columns)


def test_evaluate_scores_the_rules_labels(capsys):
    Path("gold.conll").write_text("An O\nAcme B-PRODUCT\nRocket I-PRODUCT\nflew O\n")
    run("evaluate", "en-ner", "gold.conll", "--rules", "rules.csv", "--json")
    printed = capsys.readouterr()
    assert json.loads(printed.out)["f1"] == 1 and not printed.err


@pytest.mark.slow
def test_rules_are_stored_with_a_model_and_an_export_drops_them_only_if_asked():
    Path("gold.conll").write_text("Ada B-PER\nflew O\n\nBob B-PER\nran O\n\n" * 5)
    options = {"dev": "gold.conll", "epochs": 1, "layers": 1, **TINY}
    ner_app.train("ner", "gold.conll", out="m", rules=["rules.csv", "personal"], **options)
    Path("rules.csv").write_text("pattern,label\nrocket,TOY\n")
    text = "rocket 48213 a@example.org"
    for rules, first in (None, "PART"), ("rules.csv", "TOY"):
        entities = ner_app.load("m", rules=rules)(text).entities
        assert [entity.label for entity in entities] == [first, "ORDER", "EMAIL"]
    with pytest.raises(
        ner_app.NerAppError, match=r"cannot hold this model's rules.*--without-rules"
    ):
        ner_app.export("m", "exported")
    assert ner_app.export("m", "exported", without_rules=True).is_dir()
    with pytest.raises(SettingsError, match="--rules is for ner"):
        ner_app.load("en-sentiment", rules="personal")


@given(awkward_text)
def test_a_stored_phrase_is_the_same_phrase(phrase):
    assert phrase_key(phrase_key(phrase)) == phrase_key(phrase)

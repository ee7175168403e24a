"""What the tagger of details adds to the patterns, and the thresholds for names."""

import re
from pathlib import Path

import pytest

import ner_app
from ner_app.rules import details

pytestmark = pytest.mark.filterwarnings("ignore::ner_app.errors.NerAppWarning")


@pytest.mark.parametrize(
    ("marked", "label"),
    [
        ("I sign in as «moonbeam_kat» at work.", "USER"),
        ("What is your membership number?\nSure, it is «7745120».", "ACCOUNT"),
        ("He holds tenancy no. «T-2291/04» since 2019.", "ACCOUNT"),
        ("can u reset my pass, it was «Tr0ub4dor&3» before", "SECRET"),
        ("The lease on «3 The Maltings, Ely» ends soon.", "ADDRESS"),
        ("Date of birth?\nCaller: «third of June, nineteen eighty-two»", "BIRTH_DATE"),
    ],
)
def test_context_gives_away_what_no_pattern_finds(tagger, marked, label):
    text = re.sub("[«»]", "", marked)
    assert not details.find_details(text, details.LABELS)
    for redactor in ner_app.redactor(), tagger.redactor():
        assert redactor(text).text == re.sub("«.*»", f"[{label}]", marked)
    assert ner_app.redactor(keep_types=f"{label},PER")(text).text == text


@pytest.mark.parametrize(
    "text",
    [
        "They work on Wall Street.",
        "The council approved 1,250,000 pounds for 14 schools on 3 June 2021.",
        "Fixed in commit 9fceb02. It needs version 18.17.1 and 512 MB.",
        "Bei dem Absturz kamen 155 Menschen ums Leben.",
    ],
)
def test_harmless_numbers_and_places_stay(text):
    assert ner_app.redactor(keep_types="PER")(text).text == text


def test_a_reference_overrules_a_shape_but_no_rule():
    text = "Shipment 202-555-0143 has shipped."
    assert [match.label for match in details.find_details(text, details.LABELS)] == ["PHONE"]
    assert ner_app.redactor()(text).text == text
    Path("r.csv").write_text("pattern,label\n202-555-\\d{4},PHONE\n")
    assert ner_app.redactor(rules="r.csv")(text).text == "Shipment [PHONE] has shipped."


def test_a_kept_type_is_not_removed_under_another_label():
    text = "My library card number is 202-555-0143."
    assert "202" not in ner_app.redactor()(text).text
    assert ner_app.redactor(keep_types="PHONE,CARD")(text).text == text


def test_a_month_stays_though_somebody_has_its_name():
    result = ner_app.redactor()("Ask May Okafor. We met on 3 May 2021, and May paid.")
    assert result.text == "Ask [PER]. We met on 3 May 2021, and [PER] paid."


def test_posts_have_a_lower_threshold_unless_the_user_chose_one():
    lines = (Path(__file__).parents[2] / "samples/lm/train.txt").read_text("utf-8").splitlines()
    posts = [f"{line.lower()} #reading" for line in lines[:300]]

    def removed(texts, min_score):
        redactor = ner_app.redactor(types="PER", style="mask", min_score=min_score)
        return sum(result.text.count("*") for result in redactor.pipe(texts))

    assert removed(posts, None) == removed(posts, 0.03) > removed(posts, 0.2)
    colours = [post.replace("#reading", "#ffeedd") for post in posts]
    assert removed(colours, None) == removed(colours, 0.1)

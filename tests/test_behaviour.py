"""Behavioural tests of the shipped models, in the manner of CheckList (Ribeiro et al., 2020).

Each capability fills templates that no recipe has, and must pass for most of them.
"""

import textwrap
import unicodedata
from functools import cache
from itertools import pairwise, product

import pytest

import ner_app

load = cache(ner_app.load)
PEOPLE = ["Hannah Whitlock", "Rajesh Menon", "Carlos Ferreira", "Yusuf Demir", "Ingrid Haugen"]
CITIES = ["Ghent", "Tampere", "Valparaiso", "Leeds", "Kyoto", "Krakow"]
ACCENTED = ["Agnès Béranger", "Tomáš Novák", "Nguyễn Văn Hùng", "Inés Peña"]
TAGGERS = pytest.mark.parametrize("model", ["en-ner", "en-entities"])
NAMES = {"PER", "PERSON", "ORG", "LOC", "GPE", "MISC", "PRODUCT", "NORP", "WORK_OF_ART", "FAC"}
LEAST_SHARE = 0.8


def names(model, text):
    return [entity.text for entity in load(model)(text).entities if entity.label in NAMES]


def assert_mostly(cases, answer):
    wrong = [(text, found) for text, right in cases if (found := answer(text)) != right]
    assert len(wrong) <= (1 - LEAST_SHARE) * len(cases) + 1e-9, wrong


def assert_names(model, cases):
    assert_mostly(list(cases), lambda text: names(model, text))


def assert_classes(cases):
    assert_mostly(list(cases), lambda text: load("en-sentiment")(text).label)


@TAGGERS
def test_each_line_or_cell_has_its_own_name(model):
    rows = list(zip(PEOPLE, PEOPLE[1:] + PEOPLE[:1], CITIES, strict=False))
    layouts = "On call:\n{}\n{}\n{}", "{}\t{}\t{}", "Yours,\r\n{}\r\n{}\r\nQuality Inspector\r\n{}"
    assert_names(
        model, ((layout.format(*row), list(row)) for layout, row in product(layouts, rows))
    )


@TAGGERS
def test_a_name_survives_the_wrapping_of_its_paragraph(model):
    opening = "after a long and rather heated debate the committee voted to appoint"
    for person in PEOPLE:
        for cut in range(0, 14):
            text = textwrap.fill(f"So {opening[cut:]} {person} as its next treasurer.", 72)
            if person not in text:
                assert names(model, text) == [person.replace(" ", "\n")]
                break
        else:
            pytest.fail(f"No line ended inside {person}.")


@TAGGERS
def test_a_missing_space_does_not_join_a_name_to_the_next_sentence(model):
    frames = "We spent a night in {}.next came the coast", "it snowed in {}.we stayed indoors"
    assert_names(model, ((frame.format(city), [city]) for frame, city in product(frames, CITIES)))


@TAGGERS
def test_a_hyphen_parts_two_places_but_not_one_name(model):
    pairs = pairwise(CITIES)
    assert_names(model, ((f"Fares on the {a}-{b} line have doubled.", [a, b]) for a, b in pairs))
    people = (
        "Jean-Marc Aubert",
        "Olivia Newton-John",
        "Ban Ki-moon",
        "Lucy Heath-Jones",
        "Eva-Maria Kunz",
    )
    assert_names(model, ((f"The prize went to {one} again.", [one]) for one in people))


@TAGGERS
def test_emoji_currencies_and_code_are_no_names(model):
    emoji = "👩‍👩‍👧‍👦", "👨🏽‍🚒", "🏳️‍🌈", "🧑‍🎓", "🏴‍☠️"
    for one, frame in product(emoji, ("{}", "Off to the beach {} see you", "{} is so cute")):
        assert names(model, frame.format(one)) == []
    sums = "CHF 480", "SEK 95", "EUR 1,200", "NZD 60", "THB 700"
    assert_names(model, ((f"Shipping adds another {one} to that.", []) for one in sums))
    calls = "getUser()", "openSocket()", "retryUpload()", "toString()", "flushCache()"
    assert_names(model, ((f"It hangs whenever we call {one} twice.", []) for one in calls))


@TAGGERS
def test_decomposed_accents_change_no_score(model):
    for person in ACCENTED:
        text = f"A note from {person} reached Besançon."
        apart = unicodedata.normalize("NFD", text)
        whole, found = load(model)(text).entities, load(model)(apart).entities
        assert [(e.label, e.score) for e in found] == [(e.label, e.score) for e in whole]
        assert found[0].text == apart[found[0].start : found[0].end]
        assert unicodedata.normalize("NFC", found[0].text) == person


def spans(model, text):
    return [(entity.text, entity.label) for entity in load(model)(text).entities]


@TAGGERS
def test_markup_hides_no_name(model):
    frames = (
        "<h3>{}</h3><p>{}</p>",
        "<i>{}</i> gave the lecture in <u>{}</u>.",
        "> _{}_ is now living in **{}**",
    )
    pairs = zip(PEOPLE, CITIES, strict=False)
    assert_names(model, ((f.format(*pair), list(pair)) for f, pair in product(frames, pairs)))


@TAGGERS
def test_no_name_runs_over_two_hashtags(model):
    frames = "Holiday snaps #{} #{}", "next stop #{}#{}"
    for frame, pair in product(frames, pairwise(["Berlin", "Madrid", "Kenya", "Brazil"])):
        assert all(name.count("#") == 1 for name in names(model, frame.format(*pair)))


@TAGGERS
def test_a_surname_before_its_given_name_is_one_person(model):
    filed = [", ".join(reversed(person.split())) for person in PEOPLE]
    frames = "{}", "Passenger: {}", "Reviewer - {} (external)"
    assert_names(model, ((frame.format(one), [one]) for frame, one in product(frames, filed)))
    given = [person.split()[0] for person in PEOPLE]
    rows = zip(given, given[1:], given[2:], strict=False)
    assert_names(model, (("We had {}, {} and {} to stay.".format(*row), list(row)) for row in rows))


@TAGGERS
def test_a_verb_before_a_name_is_no_part_of_it(model):
    cases = product(["Call", "Ping", "Nudge", "Consult"], [one.split()[0] for one in PEOPLE])
    assert_names(model, ((f"{verb} {one} when the van arrives.", [one]) for verb, one in cases))


@pytest.mark.parametrize(
    ("model", "person", "place"), [("en-ner", "PER", "LOC"), ("en-entities", "PERSON", "GPE")]
)
def test_the_name_in_a_compound_is_found(model, person, place):
    cases = [(f"Her {city}-based brother paid for it.", [(city, place)]) for city in CITIES]
    for one in ("Clinton", "Merkel", "Thatcher", "Mandela"):
        cases.append((f"It was seen as a pro-{one} speech.", [(one, person)]))
    assert_mostly(cases, lambda text: spans(model, text))


def test_a_place_is_no_club_for_someone_who_leaves_a_firm():
    cases = []
    for firm, city in product(["Microsoft", "Siemens"], CITIES):
        cases.append((f"Last spring she left {firm} for {city}.", [(firm, "ORG"), (city, "LOC")]))
    assert_mostly(cases, lambda text: spans("en-ner", text))


@TAGGERS
def test_medicines_and_diseases_are_no_people(model):
    medicines = "Metformin", "Bisoprolol", "Rivaroxaban", "Zantac", "Clonazepam"
    texts = [f"{one} makes her sleepy in the afternoons." for one in medicines]
    diseases = "Crohn's disease", "Parkinson's", "Reye syndrome", "Lupus", "Behcet's disease"
    texts += [f"The clinic sees many people with {one}." for one in diseases]
    assert_mostly(
        [(text, []) for text in texts],
        lambda text: [name for name, label in spans(model, text) if label.startswith("PER")],
    )


def test_a_span_is_what_a_person_would_underline():
    cases = [(f"That is {one}'s umbrella.", [one]) for one in PEOPLE]
    for amount in ("$12", "£7.50", "€1,900", "¥300bn", "US$40"):
        cases.append((f"They knocked {amount} off the bill.", [amount]))
    for date in ("03/11/21", "28/02/2019", "7/4/2024"):
        cases.append((f"Last serviced {date} (brakes)", [date]))
    assert_mostly(cases, lambda text: [name for name, _ in spans("en-entities", text)])


def test_dates_times_and_money():
    text = "The lease ends on 14 March 2027, so bring $950 to the office at 4 pm."
    found = [(entity.text, entity.label) for entity in load("en-entities")(text).entities]
    assert found == [("14 March 2027", "DATE"), ("$950", "MONEY"), ("4 pm", "TIME")]


LETTERS = (
    "{} Thanks",
    "To the bookings desk,\n\n{}\n\nMy thanks to you,\nNoor",
    "Dear all, {} Kindest regards, Ed",
)


def test_a_polite_letter_means_what_its_body_means():
    complaints = [
        "The boiler you fitted has broken down twice.",
        "My subscription was billed again after I had ended it.",
        "The tiles were a month late and half were chipped.",
        "No one has replied to my last four messages.",
        "The wardrobe came without its doors.",
        "We have had no signal since your visit.",
        "My refund is now six weeks overdue.",
        "The plants were dead when I opened the crate.",
    ]
    assert_classes((letter.format(one), "negative") for letter, one in product(LETTERS, complaints))
    requests = [
        "Could you post me your spring catalogue?",
        "Please move my lesson to Wednesday.",
        "I would like a quote for two windows.",
        "Can you tell me which form to fill in?",
    ]
    assert_classes((letter.format(one), "neutral") for letter, one in product(LETTERS, requests))


def test_business_news_is_good_or_bad_for_the_company():
    frames = "{}", "Halvorsen Marine: {}"
    news = {
        "positive": [
            "takings are a fifth higher",
            "best year yet for its export arm",
            "cloud unit booms",
            "earnings race past last year's peak",
        ],
        "negative": [
            "takings are a fifth lower",
            "a third of the workforce faces redundancy",
            "order book dries up",
            "losses balloon at its shipping arm",
        ],
    }
    for label, items in news.items():
        assert_classes((frame.format(one), label) for frame, one in product(frames, items))


def test_a_polite_reproach_is_negative():
    reproaches = [
        "Please put a bit more thought into your replies.",
        "I would be obliged if you stopped losing my parcels.",
        "Kindly ensure that your staff behave.",
        "Please don't make me chase you again.",
        "A bit more professionalism would be appreciated.",
    ]
    assert_classes((one, "negative") for one in reproaches)


def test_emoji_count():
    frames = "{}", "New bike {}", "so we are moving {}", "{0}{0}"
    sides = {
        "negative": ["😭", "😡", "👎🏽", ":-(", "💔"],
        "positive": ["🎉", "😍", "👍🏿", ":-)", "❤️"],
    }
    for label, emoji in sides.items():
        assert_classes((frame.format(one), label) for frame, one in product(frames, emoji))


def test_a_fault_needs_no_opinion_word():
    faults = [
        "The tent pole split on our second night.",
        "Its zip jammed before I left the shop.",
        "A week in, the kettle began to drip.",
        "The mirror arrived with a corner missing.",
        "Both earbuds quit by the weekend.",
    ]
    assert_classes((one, "negative") for one in faults)


@pytest.mark.parametrize(
    ("model", "text", "expected"),
    [
        ("zh-ner", "李白曾经在四川生活。", {"李白": "PER", "四川": "LOC"}),
        (
            "zh-ner",
            "尾款打给岭越（厦门）船舶配件有限公司了。",
            {"岭越（厦门）船舶配件有限公司": "ORG"},
        ),
        ("zh-ner", "那天值夜班的是保管员邬长顺。", {"邬长顺": "PER"}),
        ("zh-ner", "合同还差一页没扫描，谢谢提醒。", {}),
        ("zh-ner", "張學良曾經在臺灣生活。", {"張學良": "PER", "臺灣": "LOC"}),
        (
            "multi-ner",
            "Gestern hat Anna Schmidt in Köln gesprochen.",
            {"Anna Schmidt": "PER", "Köln": "LOC"},
        ),
        (
            "multi-ner",
            "Hier, Pierre Martin est arrivé à Lyon.",
            {"Pierre Martin": "PER", "Lyon": "LOC"},
        ),
    ],
)
def test_other_languages(model, text, expected):
    document = load(model)(text)
    assert {entity.text: entity.label for entity in document.entities} == expected
    assert not document.warnings

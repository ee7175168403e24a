import csv
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import awkward_text, run

import ner_app
from ner_app import Document, Entity


def document(marked):
    """Read a text whose entities are written as [name|LABEL], or as [name|LABEL|id]."""
    text = ""
    entities = []
    for number, piece in enumerate(re.split(r"[\[\]]", marked)):
        if number % 2:
            piece, label, *rule_id = piece.split("|")
            end = len(text) + len(piece)
            entities.append(Entity(len(text), end, label, piece, 1.0, "model", *rule_id))
        text += piece
    return Document(text, entities, has_rules=True)


def counts(*texts):
    return ner_app.to_frame(map(document, texts), counts=True, group=True).to_dict("records")


def groups(*texts):
    return sorted(sorted(row["variants"]) for row in counts(*texts))


def test_the_forms_of_one_company_are_one_row_under_its_commonest_label():
    [row] = counts(
        "[International Business Machines|ORG] ([IBM|ORG]) rose.",
        "[I.B.M.|ORG] fell, and so did [IBM's|ORG] rivals.",
        "[ibm|MISC] and [IBM Corp.|ORG] and [IBM|ORG]",
    )
    assert (row["entity"], row["label"], row["mentions"], row["texts"]) == ("IBM", "ORG", 7, 3)
    assert row["variants"][0] == "IBM" and len(row["variants"]) == 6


@pytest.mark.parametrize(
    "texts",
    [
        ["[U.S.|LOC]", "[the US|LOC]", "[U. S.|LOC]"],
        ["[Procter & Gamble Co.|ORG]", "[Procter and Gamble|ORG]"],
        ["[Coca-Cola|ORG]", "[The Coca Cola Company|ORG]"],
        ["[Atari, Inc.|ORG]", "[Atari Corporation|ORG]"],
        ["[Reuters’|ORG]", "[REUTERS|ORG]"],
        ["[Ada Lovelace|PER]", "[Lovelace's|PER]"],
        ["[J.K. Rowling|PER]", "[JK Rowling|PER]", "[Rowling|PER]"],
        ["The [Reserve Bank of India|ORG] met. [RBI|ORG] cut rates.", "[RBI|ORG]"],
        ["[Benelux Union|ORG] ([BNLX|ORG])"],
        ["[Big Blue|ORG|ibm]", "[IBM|COMPANY|ibm]", "[I.B.M.|ORG]"],
    ],
)
def test_these_are_joined(texts):
    assert len(groups(*texts)) == 1


@pytest.mark.parametrize(
    "texts",
    [
        ["[Barack Obama|PER]", "[Michelle Obama|PER]", "[Obama|PER]"],
        ["[Michael Jordan|PER]", "[Jordan|LOC]"],
        ["[Ada Lovelace|PER]", "[Ada|PER]"],
        ["[Wendy's|ORG]", "[Wendy|PER]"],
        ["[India Inc|ORG]", "[India|LOC]"],
        ["[Siemens AG|ORG]", "[Siemens Ltd|ORG]", "[Siemens|ORG]"],
        ["[Aqua Spa|ORG]", "[Aqua|ORG]"],
        ["[Tata Motors|ORG]", "[Tata Steel|ORG]", "[Tata|ORG]"],
        ["[World Trade Organization|ORG]", "[WTO|ORG]"],
        ["[3.5|CARDINAL]", "[35|CARDINAL]", "[3-5|CARDINAL]"],
        ["[C|MISC]", "[C++|MISC]", "[C#|MISC]"],
        ["[a.b@x.org|EMAIL]", "[ab@x.org|EMAIL]", "[al-bo@x.org|EMAIL]", "[al.bo@x.org|EMAIL]"],
        ["[Apple|ORG|1]", "[Apple Inc.|ORG|2]", "[apple's|ORG]"],
    ],
)
def test_these_stay_apart(texts):
    assert len(groups(*texts)) == len(texts)


def test_a_short_form_means_what_its_own_text_says():
    rows = counts(
        "[Barack Obama|PER] spoke. [Obama|PER] left. [Obama|PER] slept.",
        "[Michelle Obama|PER] wrote. [Obama|PER] ran.",
        "[American Bar Association|ORG] ([ABA|ORG])",
        "[American Bankers Association|ORG] ([ABA|ORG])",
        "[ABA|ORG]",
    )
    assert {row["entity"]: (row["mentions"], row["texts"]) for row in rows} == {
        "Barack Obama": (3, 1),
        "Michelle Obama": (2, 1),
        "American Bar Association": (2, 1),
        "American Bankers Association": (2, 1),
        "ABA": (1, 1),
    }


@given(st.lists(st.tuples(awkward_text, st.sampled_from(["PER", "ORG", "LOC"])), max_size=6))
def test_every_mention_is_counted_once(names):
    documents = [Document(name, [Entity(0, len(name), label, name, 1.0)]) for name, label in names]
    frame = ner_app.to_frame(documents, counts=True, group=True)
    assert frame["mentions"].sum() == frame["texts"].sum() == len(names)


def test_the_command_groups_both_tables_alike(capsys):
    texts = "Lovelace wrote to her mother.", "", "Ada Lovelace met Charles Babbage."
    run("tag", "--counts", "--group", *texts)
    first = next(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert (first["entity"], first["mentions"]) == ("Ada Lovelace", "2")
    assert first["variants"] == "Lovelace | Ada Lovelace"

    run("tag", "--per-entity", "--group", "--format", "jsonl", *texts)
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    expected = ["Ada Lovelace", "Ada Lovelace", "Charles Babbage"]
    assert [row["group"] for row in rows] == expected
    assert list(ner_app.load().pipe(texts).to_frame(group=True)["group"]) == expected

    run("tag", "--group", *texts, status=1)
    assert "--counts or --per-entity" in capsys.readouterr().err

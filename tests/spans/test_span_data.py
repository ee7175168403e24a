"""Reading and converting texts whose spans have classes."""

import json
from collections import Counter

import pytest
from support import run

import ner_app
from ner_app.errors import DataError, NerAppWarning
from ner_app.formats.contract import ReadOptions

TEXT = "Good soup, rude staff."
EXPECTED = [(TEXT, [(5, 9, "positive"), (16, 21, "negative")])]


def record(field, *spans, text_field="text"):
    return json.dumps({text_field: TEXT, field: spans})


LAYOUTS = {
    "plain.jsonl": record("spans", [5, 9, "positive"], [16, 21, "negative"]),
    "polarity.jsonl": record(
        "aspects",
        {"term": "soup", "from": 5, "to": 9, "category": "food", "polarity": "positive"},
        {"term": "staff", "from": 16, "to": 21, "category": "service", "polarity": "negative"},
    ),
    "terms.jsonl": record(
        "aspects",
        {"aspect": "soup", "sentiment": "positive"},
        {"aspect": "staff", "sentiment": "negative"},
    ),
    "newsmtsc.jsonl": record(
        "targets",
        {"from": 16, "to": 21, "mention": "staff", "polarity": 2.0, "further_mentions": []},
        {"from": 5, "to": 9, "mention": "soup", "polarity": 6.0},
        text_field="sentence_normalized",
    ),
    "semeval.xml": f"""<sentences><sentence><text>{TEXT}</text><aspectTerms>
        <aspectTerm term="soup" polarity="positive" from="5" to="9"/>
        <aspectTerm term="staff" polarity="negative" from="16" to="21"/></aspectTerms>
        <aspectCategories><aspectCategory category="food" polarity="positive"/></aspectCategories>
        </sentence></sentences>""",
    "rows.csv": "id,Sentence,Aspect Term,polarity,from,to\n"
    f'7,"{TEXT}",soup,positive,5,9\n7,"{TEXT}",staff,negative,16,21\n',
    "words.csv": f"text;target;label\n{TEXT};soup;positive\n{TEXT};staff;negative\n",
    "offsets.tsv": f"text\tstart\tend\tlabel\n{TEXT}\t5\t9\tpositive\n{TEXT}\t16\t21\tnegative\n",
    "mentions.csv": "Title,Decisions\n"
    f"\"{TEXT}\",\"{{'soup': 'positive', 'staff': 'negative'}}\"\n",
}


def read(source, **options):
    examples = ner_app.read("spans", source, ReadOptions(**options)).examples
    return [(example.text, example.spans) for example in examples]


def written(folder, name, content):
    (folder / name).write_text(content + "\n", encoding="utf-8")
    return folder / name


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_spans(name, tmp_path):
    assert read(written(tmp_path, name, LAYOUTS[name])) == EXPECTED


def test_the_label_is_the_class_unless_another_field_is_named():
    entities = [{"start": 5, "end": 9, "text": "soup", "label": "DISH", "sentiment": "positive"}]
    records = [{"text": TEXT, "entities": entities}]
    assert read(records) == [(TEXT, [(5, 9, "DISH")])]
    assert read(records, label_column="sentiment") == [(TEXT, [(5, 9, "positive")])]


def test_overlaps_are_kept_and_a_span_with_two_classes_is_not():
    spans = [[0, 9, "a"], [5, 15, "b"], [0, 4, "a"], [16, 21, "a"], [16, 21, "b"], [0, 4, "a"]]
    with pytest.warns(NerAppWarning, match="several classes.*'staff' as a, b"):
        found = read([{"text": TEXT, "spans": spans}])
    assert found == [(TEXT, [(0, 9, "a"), (0, 4, "a"), (5, 15, "b")])]


def test_a_mention_is_not_sought_inside_a_longer_one():
    text = "Tata Steel gains as Tata falls, says Moody's"
    cell = "{'Tata Steel': 'up', 'Tata': 'down', 'Moody's': 'flat'}"
    expected = [(0, 10, "up"), (20, 24, "down"), (37, 44, "flat")]
    assert read([{"text": text, "entities": cell}]) == [(text, expected)]


def test_a_class_that_is_also_a_word_of_the_text_stays_the_class():
    records = [
        {"text": "Macquarie neutral on Lupin", "entities": {"Lupin": "neutral"}},
        {"text": "Cipla names a director", "entities": {"Cipla": "neutral"}},
    ]
    assert [spans for _, spans in read(records)] == [[(21, 26, "neutral")], [(0, 5, "neutral")]]


def test_rows_of_texts_without_spaces_are_not_taken_for_tokens(tmp_path):
    path = written(tmp_path, "rows.csv", "text,aspect,label\n汤很好，服务很差,服务,negative")
    assert read(path) == [("汤很好，服务很差", [(4, 6, "negative")])]


def test_a_row_s_fault_is_reported_at_its_own_line(tmp_path):
    wrong = LAYOUTS["rows.csv"].replace("16,21", "11,15")
    with pytest.raises(DataError, match=r"rows.csv:3: the span 11 to 15 is 'rude'"):
        read(written(tmp_path, "rows.csv", wrong))
    with pytest.raises(DataError, match=r"rows.csv:3: .*'n/a'.* are no offsets"):
        read(written(tmp_path, "rows.csv", LAYOUTS["rows.csv"].replace("16,21", "n/a,21")))
    unlabelled = LAYOUTS["rows.csv"].replace("negative", "")
    with pytest.warns(NerAppWarning, match=r"no label, left out: 1, at .*rows.csv:3"):
        assert read(written(tmp_path, "rows.csv", unlabelled)) == [(TEXT, [(5, 9, "positive")])]


@pytest.mark.parametrize("to", ["jsonl", "csv", "label-studio"])
def test_spans_survive_convert(to, tmp_path):
    source = written(tmp_path, "semeval.xml", LAYOUTS["semeval.xml"])
    output = tmp_path / ("out.json" if to == "label-studio" else f"out.{to}")
    run("convert", "spans", source, "--to", to, "--output", output)
    assert read(output) == EXPECTED
    if to == "jsonl":
        first = json.loads(output.read_text())["spans"][0]
        assert first == {"start": 5, "end": 9, "label": "positive", "text": "soup"}


def test_inspect_counts_the_classes(tmp_path, capsys):
    run("inspect", "spans", written(tmp_path, "rows.csv", LAYOUTS["rows.csv"]), "--json")
    assert json.loads(capsys.readouterr().out)["labels"] == {"positive": 1, "negative": 1}


@pytest.mark.parametrize(
    ("file", "texts", "spans"), [("mams/dev.xml", 500, 1332), ("newsmtsc/dev.jsonl.gz", 320, 343)]
)
def test_public_corpora_have_their_published_sizes(file, texts, spans, shared):
    examples = read(shared / "data" / file)
    classes = Counter(span.label for _, found in examples for span in found)
    assert (len(examples), classes.total()) == (texts, spans)
    assert set(classes) == {"negative", "neutral", "positive"}

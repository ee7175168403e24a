"""The files in cases/, each of which stands for a kind of input, and the public corpora."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support import slow

from ner_app.api.loading import read
from ner_app.cli.data import convert
from ner_app.errors import DataError
from ner_app.formats.contract import TOKEN_TAGS, ReadOptions, Request
from ner_app.formats.opening import File, open_table

pytestmark = pytest.mark.filterwarnings("ignore::ner_app.errors.NerAppWarning")

FOLDER = Path(__file__).parent / "cases"
CASES = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
AMBIGUOUS = {"ner/label-studio-hypertext.json", "sentiment/label-studio-old-label.csv"}
VIEWS = {
    "text": lambda row: row["text"],
    "text_length": lambda row: len(row["text"]),
    "label": lambda row: row["label"],
    "token_count": lambda row: len(row["tokens"]),
    "entity_texts": lambda row: [row["text"][one["start"] : one["end"]] for one in row["entities"]],
    "entities": lambda row: [
        [row["text"][one["start"] : one["end"]], one["label"]] for one in row["entities"]
    ],
}


@pytest.mark.parametrize("name", [name for name in CASES if "examples" in CASES[name]])
def test_case_is_read(name, capsys, recwarn):
    if name in AMBIGUOUS:
        with pytest.raises(DataError, match=CASES[name]["or_error"][0]):
            read(name.split("/")[0], FOLDER / name)
        return
    convert(name.split("/")[0], [str(FOLDER / name)], to="jsonl")
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    expected = CASES[name]["examples"]
    assert [
        {key: VIEWS[key](row) for key in keys} for row, keys in zip(rows, expected, strict=True)
    ] == expected
    assert recwarn.list or not CASES[name].get("warns")


@pytest.mark.parametrize("name", [name for name in CASES if "error" in CASES[name]])
def test_case_is_refused(name):
    with pytest.raises(DataError) as refusal:
        read(name.split("/")[0], FOLDER / name)
    assert all(word in str(refusal.value) for word in CASES[name]["error"])
    if "line" in CASES[name]:
        assert re.search(rf":{CASES[name]['line']}\b", str(refusal.value))


@pytest.mark.parametrize(
    ("file", "sentences", "tokens", "entities"),
    [
        ("conll2003/train.txt", 14_041, 203_621, 23_499),
        ("wnut17/train.conll", 3_394, 62_730, 1_975),
        ("uner_en_ewt/train.iob2", 12_543, 204_579, 7_005),
        ("btc/test.conll", 2_001, 35_428 - 3, 4_376),  # three tokens are blank
        ("wikigold/train.txt", 1_696, 39_007, 3_558),
        ("redocred/dev.conll", 4_110, 101_904, 10_450),
        ("litbank/train.conll", 8_562, 210_532, 3_521),
        ("sec_filings/train.txt", 1_164, 41_010, None),
        ("re3d/train.conll", 703, 19_245, 2_600),
        slow("gmb/train.csv.gz", 47_959, 1_048_575, None),
        ("resume_zh/train.bmes", 3_821, 124_099, None),
        ("multiconer2_en/dev.conll", 871, 13_323, 1_296),
        ("multiconer2_zh/dev.conll", 506, 12_816, 773),
        ("germeval2014/dev.iob2", 2_200, 41_653, 2_674),
        ("uner_sv_talbanken/test.iob2", 1_219, 20_377, 196),
        ("snips/test", 700, 6_354, 1_790),
        ("cluener/dev.jsonl", 1_343, 0, 3_072),
        ("presidio_synth/train.json", 1_500, 0, 2_863),
    ],
)
def test_entity_corpora_have_their_published_sizes(shared, file, sentences, tokens, entities):
    examples = read("ner", shared / "data" / file).examples
    assert len(examples) == sentences
    assert sum(len(example.tokens or ()) for example in examples) == tokens
    assert entities in (None, sum(len(example.spans) for example in examples))


@pytest.mark.parametrize(
    ("file", "size", "classes"),
    [
        ("sst2/train_phrases.txt", 67_349, 2),
        ("sst5/train.txt", 8_544, 5),
        ("imdb/test.jsonl.gz", 25_000, 2),
        ("goemotions/train.csv", 36_172, 3),
        ("waimai_10k/train.csv", 11_987, 2),
        ("chnsenticorp_htl/train.csv", 7_766 - 1, 2),  # one review is empty
        ("cebab/dev.json", 1_673, 5),
        ("dynasent/round2_dev.jsonl.gz", 720, 3),
        ("snips/test", 700, 7),
    ],
)
def test_class_corpora_have_their_published_sizes(shared, file, size, classes):
    examples = read("sentiment", shared / "data" / file).examples
    assert (len(examples), len({example.label for example in examples})) == (size, classes)


def test_the_treebank_gives_the_sentences_and_labels_of_sst5(shared):
    trees, lines = (
        Counter((one.text.lower(), one.label) for one in read("sentiment", shared / path).examples)
        for path in ("data/sst_trees/dev.txt", "data/sst5/dev.txt")
    )
    assert trees == lines


def test_a_treebank_opens_with_its_named_columns(shared):
    path = shared / "data/ud_en_ewt/dev.conllu.gz"
    with path.open("rb") as stream:
        table = open_table(File(str(path), stream, Request(ReadOptions(), TOKEN_TAGS)))
        rows = [row for _, row in table.records() if row["ID"].isdecimal()]
    assert len(rows) == 25_147
    first = rows[0]["FORM"], rows[0]["UPOS"], rows[0]["XPOS"], rows[0]["sentence_text"]
    assert first == ("From", "ADP", "IN", "From the AP comes this story :")
    with pytest.raises(DataError, match="task tokens"):
        read("ner", path)

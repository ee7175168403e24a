"""A tagger is trained and scored on the tokens that it will get from raw text."""

import re

import numpy as np
import pytest
from support import loaded

import ner_app
from ner_app import NerAppWarning
from ner_app.api.loading import read
from ner_app.store.model import Model
from ner_app.tasks import get_task
from ner_app.tasks.config import make_settings
from ner_app.tasks.ner import tags
from ner_app.tasks.ner.sentences import as_written, fit_tokenizer, to_sentences
from ner_app.tasks.ner.training import TaggingData, augment_layout
from ner_app.text.schemes import illegal_positions, to_spans
from ner_app.training.encoded_data import EncodedExample, choose_lexicon
from ner_app.training.fine_tuning import suggest_start
from ner_app.training.training_set import _check_raw_score

SETTINGS = make_settings("ner", {})


def corpus(tmp_path, sentence, written=None):
    """Three copies of a sentence of `token/TAG` and plain tokens."""
    rows = [
        f"{word}\t{tag or 'O'}\n" for word, _, tag in (t.partition("/") for t in sentence.split())
    ]
    comment = f"# text = {written}\n" if written else ""
    (tmp_path / "data.conll").write_text((comment + "".join(rows) + "\n") * 3, "utf-8")
    return read("ner", tmp_path / "data.conll").examples


@pytest.mark.parametrize(
    ("sentence", "raw", "is_kept"),
    [
        ("王小明/B-PER 住在 北京/B-LOC 。", "王小明住在北京。", False),
        ("田中/B-PER さん は 東京/B-LOC へ 行く", "田中さんは東京へ行く", False),
        ("เขา ไป เชียงใหม่/B-LOC", "เขาไปเชียงใหม่", False),
        ("민수/B-PER 는 서울/B-LOC 에서 산다", "민수는 서울에서 산다", False),
        ("زار و القاهرة/B-LOC أمس", "زار والقاهرة أمس", False),
        ("Elle aime l' Italie/B-LOC .", "Elle aime l'Italie.", False),
        ("Dün Ankara/B-LOC 'daki eve gitti", "Dün Ankara'daki eve gitti", True),
        ("Ada/B-PER saw Rome/B-LOC , too", "Ada saw Rome, too", True),
        ("1909 - Ada/B-PER is born", "1909 - Ada is born", False),
    ],
)
def test_training_reads_the_tokens_that_raw_text_gives(sentence, raw, is_kept, tmp_path):
    examples = corpus(tmp_path, sentence, raw if is_kept else None)
    tokenizer = fit_tokenizer(examples, SETTINGS)
    assert as_written(examples[0]).text == raw
    words, mentions = next(to_sentences(examples, tokenizer))
    assert words == tokenizer.split([raw]).words
    names = [token.partition("/")[0] for token in sentence.split() if "/" in token]
    assert ["".join(words[first:end]) for first, end, _ in mentions] == names


def test_spans_in_raw_korean_make_other_particles_reachable_too():
    records = [
        {"text": f"{city}에서 왔다", "entities": [[0, 2, "LOC"]]} for city in ("서울", "부산")
    ]
    tokenizer = fit_tokenizer(read("ner", records).examples, SETTINGS)
    assert tokenizer.split(["대구를"]).words == ["대구", "를"]


def test_a_few_slips_in_english_do_not_cut_every_plural():
    records = [{"text": "two Fords", "entities": [[4, 8, "ORG"]]}] * 5
    # Without exact spans too, the reader would take every end for an inclusive one.
    records += [{"text": "a Ford van", "entities": [[2, 6, "ORG"]]}] * 50
    assert fit_tokenizer(read("ner", records).examples, SETTINGS).split(["cats"]).words == ["cats"]


def test_a_file_of_chinese_words_gets_the_answers_of_its_raw_text(tmp_path):
    tagger = loaded("ner", tmp_path)
    words = ["王王", "王は", "はは王", "王"] * 5
    assert tagger(words).entities == tagger("".join(words)).entities != []


def test_an_entity_never_holds_part_of_a_given_token_alone(tmp_path):
    document = loaded("ner", tmp_path)(["a", "anti-Oslo", "of", "Teddy/the", "film", "a.Oslo"] * 9)
    for start, end in document.tokens:
        inside = [e for e in document.entities if e.start < end and start < e.end]
        assert len(inside) != 1 or inside[0].start <= start < end <= inside[0].end
    assert document.entities


def test_rules_leave_other_entities_as_wide_as_their_tokens(tmp_path):
    (tmp_path / "rules.csv").write_text("pattern,label\nzebra,THING\n")
    tagger = ner_app.load("en-ner", rules=tmp_path / "rules.csv")
    texts = "We flew to London/there", "We flew to London/zebra"
    found = tagger.pipe(text.split() for text in texts)
    assert [[e.text for e in one.entities] for one in found] == [
        ["London/there"],
        ["London", "zebra"],
    ]


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("Ada is in the house and she is with us", "en-ner"),
        ("Ada est dans la maison et elle est avec nous", "multi-ner"),
        ("Ada 住在北京，她在那里工作", "zh-ner"),
        ("Ada живёт в Москве и работает там", "multi-ner"),
        ("Ada μένει στην Αθήνα και εργάζεται εκεί", None),
    ],
)
def test_little_data_suggests_a_model_that_can_read_it(text, start, caplog):
    records = [{"text": text, "entities": [[0, 3, "PER"]]}] * 30
    data = TaggingData(read("ner", records), SETTINGS)
    lexicon = choose_lexicon(data.spelling_counts(), data.tokenizer, SETTINGS)
    with caplog.at_level("INFO", "ner_app"):
        suggest_start(Model(get_task("ner"), SETTINGS, ("PER",), lexicon), len(records))
    assert re.findall(r"--from (\S+)", caplog.text) == ([start] if start else [])


def test_a_released_model_warns_of_tokens_that_it_would_cut(tmp_path):
    corpus(tmp_path, "王小明/B-PER 住在 北京/B-LOC 。")
    with pytest.warns(NerAppWarning, match="many more tokens"):
        ner_app.evaluate(
            ner_app.system.shipped_models() / "earlier/en-ner-1", tmp_path / "data.conll"
        )


def test_a_lower_score_on_raw_text_warns_unless_it_may_be_chance(recwarn):
    _check_raw_score(0.01, 5000)
    _check_raw_score(0.1, 20)
    assert not recwarn
    with pytest.warns(NerAppWarning, match="10.0 points lower"):
        _check_raw_score(0.1, 500)


def test_layout_noise_keeps_every_name_whole():
    numbers = [0, *tags.entity_tags(0, 3), *tags.entity_tags(1, 1), 0, 0, *tags.entity_tags(1, 2)]
    example = EncodedExample(np.arange(len(numbers)), np.eye(9, dtype="f4")[numbers])
    names = tags.tag_names("AB")
    rng = np.random.default_rng(0)
    lengths = set()
    for _ in range(200):
        words, targets = augment_layout(
            example, make_settings("ner", {"layout_noise": 0.5}), np.array([99]), rng
        )
        new_tags = [names[number] for number in targets.argmax(axis=1)]
        assert not list(illegal_positions(new_tags, to_spans(new_tags), "bioes"))
        assert new_tags == [names[numbers[word]] if word < 99 else "O" for word in words]
        lengths.add(len(words))
    assert min(lengths) == 1 and max(lengths) > len(numbers)

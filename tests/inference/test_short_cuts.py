"""What makes prediction quick changes no answer: the cache, the folded layer and the pipeline."""

import gc
import platform
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_answers, awkward_text, random_model

import ner_app
from ner_app.encoder import int8
from ner_app.encoder.word_table import WordVectors
from ner_app.runtime import sessions, texts
from ner_app.runtime.predictor import runnable
from ner_app.runtime.threads import in_parallel, pipelined
from ner_app.runtime.word_cache import WordCache
from ner_app.text.tokenizer import Tokenizer

WORDS = ["Teddy", "Roosevelt", "visited", "Oslo", "the", "film", "BAD", "good", "3.5", "a"]
# These have enough distinct words for the first layer to be folded, and lengths from 1 to 41.
TEXTS = [
    " ".join([*np.random.default_rng(number).choice(WORDS, number % 41), f"w{number}"])
    for number in range(420)
]


def records(results):
    return [result.to_record() for result in results]


def spelt_out(words):
    """Stand in for the network: a word's length, and its first and last code points."""
    ends = [[ord(word[0]), ord(word[-1])] for word in words]
    return {"length": np.array(list(map(len, words))), "ends": np.array(ends)}


def assert_same_arrays(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(found[name], array)


# The cache of words


def test_the_cache_computes_a_word_once_and_keeps_no_long_one():
    asked = []
    cache = WordCache(lambda words: asked.append(words) or spelt_out(words))
    long_word = "x" * 1000
    for words in ["a", "bc"], ["bc", "def", long_word], [long_word, "a"], ["def", "a"]:
        assert_same_arrays(cache(words), spelt_out(words))
    assert asked == [["a", "bc"], ["def", long_word], [long_word]]


def test_the_cache_stays_right_and_bounded_across_threads():
    cache = WordCache(spelt_out, capacity=16)
    vocabulary = [chr(200 + number) * (1 + number % 7) for number in range(40)]

    def ask(seed):
        random = np.random.default_rng(seed)
        for _ in range(100):
            words = random.choice(vocabulary, random.integers(1, 25), replace=False).tolist()
            arrays = cache(words)
            assert_same_arrays(arrays, spelt_out(words))
            arrays["length"][:] = 0  # What a caller does with its arrays is no matter.
            assert len(cache) <= 16

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(ask, range(4)))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("is_int8", [False, True])
def test_earlier_calls_change_no_answer(is_int8):
    used, fresh = (ner_app.load("en-ner", int8=is_int8) for _ in range(2))
    text = "Amina Yusuf flew from Nairobi to visit Teddy in Oslo."
    list(used.pipe([*TEXTS[:50], "Nairobi", text.upper(), "to visit Yusuf"]))
    assert used(text).entities
    assert used(text).to_record() == fresh(text).to_record()


def test_a_discarded_model_frees_its_cache_at_once():
    classifier = runnable(random_model("sentiment"))
    classifier("good film")
    engine = weakref.ref(classifier.engine)
    gc.disable()
    try:
        del classifier
        assert engine() is None
    finally:
        gc.enable()


def test_a_table_gives_the_same_rows_before_and_after_it_builds_its_dictionary():
    table = WordVectors.from_floats(["the", "of", "oslo"], np.eye(3))
    for _ in range(5):
        rows = table.rows_for(["oslo", "unknown", "the"])
        assert [rows.get(word) for word in ("oslo", "unknown", "the")] == [3, None, 1]
    assert "of" in rows


# The folded first layer


@pytest.mark.parametrize("is_int8", [False, True])
@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("ner", {}),
        ("ner", {"layers": 1, "one_direction": True}),
        ("sentiment", {"pooling": "last", "layers": 1}),
    ],
    ids=str,
)
def test_the_folded_layer_gives_the_answers_of_the_lstm_operator(
    task, settings, is_int8, monkeypatch
):
    model = random_model(task, **settings)
    predictor = runnable(model, int8=is_int8)
    folded = list(predictor.pipe(TEXTS))
    # On other processors, the trial in 8 bits may rightly leave the layer unfolded.
    if not is_int8 or platform.machine() == "x86_64":
        assert vars(predictor.engine)["_folded"]
    monkeypatch.setattr(sessions, "_FOLDED_WORD_COUNTS", ())
    plain = list(runnable(model, int8=is_int8).pipe(TEXTS))
    assert_same_answers(folded, plain, tolerance=0 if is_int8 else 1e-5)


def test_a_folded_layer_that_rounds_otherwise_is_not_used_in_8_bits(monkeypatch):
    product = int8.bounded_product

    def slightly_off(graph, values, matrix, bound):
        return graph("Mul", product(graph, values, matrix, bound), np.float32(1.000001))

    monkeypatch.setattr(int8, "bounded_product", slightly_off)
    tagger = runnable(random_model("ner"), int8=True)
    assert records(tagger.pipe(TEXTS))[::20] == records(map(tagger, TEXTS[::20]))
    assert vars(tagger.engine)["_folded"] is None


# Decoding and tokens


def test_a_lone_sentence_is_decoded_as_it_is_in_a_batch():
    decoder = runnable(random_model("ner")).head.decoder
    random = np.random.default_rng(0)
    for length in 1, 2, 7, 256:
        scores = random.normal(0, 4, (1, length, 13)).astype(np.float32)
        alone = decoder(scores, np.array([length]))
        twice = decoder(np.repeat(scores, 2, axis=0), np.array([length, length]))
        for found, expected in zip(alone, twice.select(twice.row == 0), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert len(alone.row) > 50


TOKENIZER = Tokenizer.build()


@given(st.lists(awkward_text, min_size=1, max_size=4), st.data())
def test_the_tokens_of_some_texts_are_those_of_cutting_them_alone(some_texts, data):
    indices = sorted(data.draw(st.sets(st.sampled_from(range(len(some_texts))), min_size=1)))
    selected = TOKENIZER.split(some_texts).of_texts(indices)
    expected = TOKENIZER.split([some_texts[index] for index in indices])
    assert list(map(list, selected)) == list(map(list, expected))


# The pipeline


def test_the_pipeline_gives_the_answers_of_one_thread_in_order(monkeypatch):
    monkeypatch.setattr(texts, "_CHUNK_TEXTS", 50)
    for task in "ner", "sentiment":
        one, three = (runnable(random_model(task), threads=n, int8=True) for n in (1, 3))
        assert records(three.pipe(TEXTS)) == records(one.pipe(TEXTS))


def test_the_pipeline_reads_a_little_ahead_on_the_calling_thread():
    readers = []

    def source():
        for number in count():
            readers.append(threading.get_ident())
            yield number

    assert list(islice(pipelined(lambda number: [number], source(), 4), 5)) == [0, 1, 2, 3, 4]
    assert readers == [threading.get_ident()] * 7


def test_chunks_overlap_and_share_the_workers():
    both_chunks = threading.Barrier(2, timeout=30)

    def work(chunk):
        both_chunks.wait()
        return in_parallel(lambda _: threading.current_thread(), range(20), 2)

    assert len(set(pipelined(work, range(6), 2))) <= 2


def test_an_error_in_a_chunk_reaches_the_caller_after_the_earlier_answers():
    answers = pipelined(lambda number: [1 / number], [2, 1, 0, 4], 2)
    assert list(islice(answers, 2)) == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(answers)

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import scheme as strict
from seqeval.metrics.sequence_labeling import get_entities

from ner_app.text.schemes import detect_scheme, illegal_positions, to_spans, to_tags
from ner_app.text.spans import Span

TAGS = st.lists(st.sampled_from(["O", *(f"{p}-{name}" for p in "BIES" for name in "XY")]))
SPANS = [Span(0, 3, "X"), Span(3, 4, "X"), Span(5, 6, "Y")]


@given(TAGS)
def test_any_tags_are_read_as_seqeval_reads_them(tags):
    assert to_spans(tags) == [(first, last + 1, name) for name, first, last in get_entities(tags)]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("iob2", strict.IOB2),
        ("ioe2", strict.IOE2),
        ("bioes", strict.IOBES),
        ("bilou", strict.BILOU),
    ],
)
@given(tags=TAGS)
def test_written_tags_pass_seqevals_strict_mode(name, reference, tags):
    spans = to_spans(tags)
    (found,) = strict.Entities([to_tags(spans, len(tags), name)], reference).entities
    assert [(entity.start, entity.end, entity.tag) for entity in found] == spans


@pytest.mark.parametrize(
    ("name", "prefixes"),
    [("iob1", "IIIBOI"), ("iob2", "BIIBOB"), ("bilou", "BILUOU"), ("bmes", "BMESOS")],
)
def test_each_scheme_is_written_and_recognised(name, prefixes):
    tags = to_tags(SPANS, 6, name)
    assert "".join(tag[0] for tag in tags) == prefixes
    assert detect_scheme([(tags, to_spans(tags))]) == name
    assert not list(illegal_positions(tags, SPANS, name))


def test_an_entity_that_never_ends_is_illegal():
    tags = ["B-X", "I-X", "O", "S-X"]
    assert list(illegal_positions(tags, to_spans(tags), "bioes")) == [1]

"""Labels for Wikipedia: those of the first `zh-ner`, corrected by jieba's dictionary.

That tagger reads characters, and many of its wrong names begin or end in the middle of a word. So
every span that it finds at all likely is weighed again by what the dictionary says of it.
"""

import jieba
import numpy as np

from ner_app.tasks.ner.data import TaggedText
from ner_app.tasks.ner.tags import by_label_and_part
from ner_app.text.spans import Span
from recipes.chinese import first_tagger
from recipes.teaching import SCRATCH, answers
from recipes.zh_ner.dictionary import listed_type

# A span's odds are multiplied by the first for each end that cuts a word, and by the second if
# the dictionary lists it under the same type. These and the least odds were chosen on dev.
_CUTS_A_WORD = 0.1
_IS_LISTED = 3
_LEAST_ODDS = 0.5
# A less probable span is not weighed at all.
_LEAST_PROBABILITY = 0.02
_TINY = 1e-6


def labelled(texts):
    """Return each text as an example with its names."""
    found = answers("zh-ner-1-with-jieba", _names, texts, SCRATCH)
    return [
        TaggedText(text, [Span(*span) for span in spans])
        for text, spans in zip(texts, found, strict=True)
    ]


def _names(texts):
    tagger = first_tagger()
    tokens = tagger.tokenizer.split(texts)
    marginals = by_label_and_part(tagger.marginals(tokens))
    edges = tokens.text.searchsorted(range(len(texts) + 1))
    for text, low, high in zip(texts, edges[:-1], edges[1:], strict=True):
        starts, ends = tokens.starts[low:high].tolist(), tokens.ends[low:high].tolist()
        probabilities = {
            Span(starts[first], ends[last], tagger.labels[label]): probability
            for first, last, label, probability in _candidates(marginals[low:high])
        }
        yield _likeliest(_weighed(text, probabilities))


def _candidates(marginals):
    """Yield each likely span's first token, last token, label and probability.

    `marginals` is `[tokens, labels, 4]`, for the tags B, I, E and S. A name that has begun either
    goes on or ends at the next token, in proportion to that token's I and E.
    """
    begins, insides, ends, singles = np.moveaxis(marginals, -1, 0)
    for first, label in np.argwhere(singles > _LEAST_PROBABILITY):
        yield first, first, label, singles[first, label]
    ending_shares = ends / (insides + ends + _TINY)
    for first, label in np.argwhere(begins > _LEAST_PROBABILITY):
        still_open = begins[first, label]
        for last in range(first + 1, len(marginals)):
            probability = still_open * ending_shares[last, label]
            if probability > _LEAST_PROBABILITY:
                yield first, last, label, probability
            still_open -= probability
            if still_open < _LEAST_PROBABILITY:
                break


def _weighed(text, probabilities):
    """Return each span's odds, given the dictionary's words."""
    word_edges = {0, *(end for _, _, end in jieba.tokenize(text, HMM=False))}
    odds = {}
    for span, probability in probabilities.items():
        cuts = len({span.start, span.end} - word_edges)
        odds[span] = probability / max(1 - probability, _TINY) * _CUTS_A_WORD**cuts
        if listed_type(text[span.start : span.end]) == span.label:
            odds[span] *= _IS_LISTED
    return odds


def _likeliest(odds):
    """Choose spans that do not overlap, from the likeliest down."""
    chosen = []
    for span in sorted(odds, key=odds.get, reverse=True):
        is_free = all(span.end <= other.start or other.end <= span.start for other in chosen)
        if is_free and odds[span] >= _LEAST_ODDS:
            chosen.append(span)
    return sorted(chosen)

"""Model-labelled text: templates, and real sentences that an earlier `en-sentiment` judges whole.

A sentence's sentiment holds for a span only if the sentence is about nothing else. So the teacher
gets single clauses, and `composing` joins those into sentences with mixed opinions.
"""

import re
from pathlib import Path

import ner_app
from ner_app.system import shipped_models
from ner_app.tasks.spans.data import LabelledSpans
from ner_app.text.spans import Span
from recipes import plain_text
from recipes.en_entity_sentiment import composing
from recipes.en_entity_sentiment.corpora import cebab
from recipes.en_sentiment.vocabulary import mined_lists
from recipes.grammar import Grammar, read_lists

_RECIPES = Path(__file__).parents[1]
_LIST_FOLDERS = ("lists", "en_sentiment", "en_entity_sentiment")
_ASPECT_LISTS = ("part_of_goods", "goods", "dish", "staff", "venue", "piece", "shipment")
# These name the occasion in a review, and seldom what it judges.
_OCCASIONS = {"evening", "day", "menu", "bar", "course", "trip", "stay", "look", "present"}
_CLAUSE_BREAK = re.compile(r"[.!?;]+(?:\s+|$)|,?\s+(?:but|although|though|however|while|yet),?\s+")
_CONTRAST = re.compile(r"\b(but|although|though|however|while|than)\b", re.IGNORECASE)
# The teacher's answer is kept if it has at least this probability.
_LEAST_SCORES = {"negative": 0.8, "neutral": 0.7, "positive": 0.85}


def _with_both_polarities(lists):
    """Read each list named `pro_…` twice, as `good_…` and as `bad_…`."""
    sides = [("good", "POSITIVE"), ("bad", "NEGATIVE")]
    for name in [name for name in lists if name.startswith("pro_")]:
        for (pro, pro_label), (con, con_label) in (sides, sides[::-1]):
            lists[name.replace("pro", pro, 1)] = [
                entry.replace("<pro_", f"<{pro}_")
                .replace("<con_", f"<{con}_")
                .replace(":PRO>", f":{pro_label}>")
                .replace(":CON>", f":{con_label}>")
                for entry in lists[name]
            ]
    return lists


def _marked(text, pattern, label):
    return LabelledSpans(text, [Span(*match.span(), label) for match in pattern.finditer(text)])


def _with_label(example, label):
    return LabelledSpans(example.text, [span._replace(label=label) for span in example.spans])


class Writer:
    """Writes and gathers the examples. `firms` and `people` are names for the templates."""

    def __init__(self, corpora, firms, people, rng):
        paths = [path for name in _LIST_FOLDERS for path in sorted(_RECIPES.glob(f"{name}/*.txt"))]
        lists = _with_both_polarities(read_lists(*paths))
        lists |= mined_lists(lists)
        lists["firm"] += firms
        lists["figure_in_news"] += people
        self.grammar = Grammar(lists, rng)
        self._corpora = corpora
        self._rng = rng
        self._teacher = ner_app.load(shipped_models() / "earlier/en-sentiment-2")
        self._tagger = ner_app.load(shipped_models() / "earlier/en-ner-2")

        aspects = {word for name in _ASPECT_LISTS for word in lists[name]} - _OCCASIONS
        longest_first = sorted(aspects, key=lambda word: (-len(word), word))
        self._aspect = re.compile(rf"\b({'|'.join(map(re.escape, longest_first))})s?\b", re.I)

    def sources(self):
        """Return the examples of each source."""
        rng = self._rng
        real_clauses = self._restaurant_clauses()
        about_goods = [
            composing.swapped(clause, lambda _: self.grammar.text("tech"))
            for clause in real_clauses
        ]
        reviews = self._written(good_review=6000, bad_review=6000, plain_review=3500)
        open_clauses = self._judged(self._written(open_review=12_000), ("negative", "positive"))
        headlines = self._written(good_headline=3000, bad_headline=3000, plain_headline=2000)
        remarks = self._written(good_remark=2500, bad_remark=2500, plain_mail=2000)
        return {
            "restaurants": list(composing.sentences(real_clauses, 9000, rng)),
            "as goods": list(composing.sentences(about_goods, 4000, rng)),
            "reviews": list(composing.sentences(reviews + self._everyday_clauses(), 18_000, rng)),
            "single words": list(composing.sentences(open_clauses, 10_000, rng)),
            "headlines": list(composing.sentences(headlines, 7000, rng)),
            "remarks": list(composing.sentences(remarks, 6000, rng)),
            "mail": [composing.as_sentence(mail, rng) for mail in self._written(plain_mail=3000)],
            "web": self._web(),
            "tweets": self._tweets(),
            "facts": self._facts(),
        }

    def _written(self, **counts):
        """Draw this many entries from each of the lists."""
        return [
            composing.from_pieces(self.grammar.pieces(name))
            for name, count in counts.items()
            for _ in range(count)
        ]

    def _judged(self, examples, labels=tuple(_LEAST_SCORES)):
        """Give an example's spans the teacher's label, where that is sure and in `labels`."""
        examples = [example for example in examples if example.spans]
        results = self._teacher.pipe(example.text for example in examples)
        return [
            _with_label(example, result.label)
            for example, result in zip(examples, results, strict=True)
            if result.label in labels and result.score >= _LEAST_SCORES[result.label]
        ]

    def _with_names(self, texts):
        """Mark the people, places and organisations in each text."""
        for document in self._tagger.pipe(texts):
            names = [entity for entity in document.entities if entity.label != "MISC"]
            yield LabelledSpans(document.text, [Span(name.start, name.end, "") for name in names])

    def _clauses_about_aspects(self, texts):
        clauses = (clause.strip() for text in texts for clause in _CLAUSE_BREAK.split(text))
        marked = (_marked(clause, self._aspect, "") for clause in dict.fromkeys(clauses))
        return self._judged(
            clause for clause in marked if len(clause.spans) < 3 and 0 < clause.text.count(" ") < 20
        )

    def _restaurant_clauses(self):
        return self._clauses_about_aspects(review.text for review in cebab(self._corpora, "train"))

    def _everyday_clauses(self):
        """Mark the aspects in the sentences from which `en-sentiment` learned plain events."""
        lists_by_label = {
            "negative": ("bad_clause", "bad_event", "said_negative"),
            "neutral": ("aside", "plain_event", "said_neutral"),
            "positive": ("good_clause", "good_event", "said_positive"),
        }
        clauses = []
        for label, names in lists_by_label.items():
            texts = dict.fromkeys(self.grammar.text(name) for name in names for _ in range(1500))
            clauses += [_marked(text.rstrip(".!"), self._aspect, label) for text in texts]
        return [clause for clause in clauses if clause.spans]

    def _web(self):
        """Take the aspects of EWT's reviews, and the names in its plain mail and its reviews."""
        sentences = plain_text.web(self._corpora)
        reviews = [text for genre, text in sentences if genre == "reviews"]
        mail = [text for genre, text in sentences if genre == "email"]
        single_opinions = [text for text in reviews if not _CONTRAST.search(text)]
        return [
            *self._clauses_about_aspects(reviews),
            *self._judged(one for one in self._with_names(single_opinions) if len(one.spans) == 1),
            *self._judged(self._with_names(mail), ("neutral",)),
        ]

    def _tweets(self):
        """Take tweets with one or two names, where the teacher agrees with people's label."""
        path = self._corpora / "semeval_tweets/train.jsonl.gz"
        labels = {}
        for tweet in ner_app.read("sentiment", path).examples:
            text = " ".join(re.sub(r"http\S+|@\w+", "", tweet.text).split())
            if not _CONTRAST.search(text):
                labels[text] = tweet.label
        # Negative tweets are scarce, so each class gets an equal share.
        shuffled = plain_text.shuffled(labels)
        texts = []
        for label in _LEAST_SCORES:
            texts += [text for text in shuffled if labels[text] == label][:4500]
        agreed = [one.text for one in self._teacher.pipe(texts) if one.label == labels[one.text]]
        return [
            _with_label(tweet, labels[tweet.text])
            for tweet in self._with_names(agreed)
            if 0 < len(tweet.spans) < 3
        ]

    def _facts(self):
        """Take the names in those sentences of Wikipedia's leads that hold no opinion."""
        texts = plain_text.corpus_text(self._corpora, "redocred/dev.conll")
        return self._judged(self._with_names(plain_text.up_to(40_000, texts)), ("neutral",))

"""Transformers that label sentences with entities, through the recipes' cache."""

import logging
from functools import cache, partial

from ner_app.distillation.passages import Passage
from ner_app.distillation.teachers import TeacherOptions, open_teacher
from ner_app.formats.corpus import Corpus
from ner_app.system import start_tensorflow
from ner_app.tasks import get_task
from ner_app.tasks.config import make_settings
from ner_app.tasks.ner.distillation import SoftTags
from ner_app.tasks.ner.sentences import Mention, Sentence
from ner_app.text.tokenizer import Tokenizer
from recipes import teaching
from recipes.sentences import from_examples

log = logging.getLogger("ner_app")
_AS_GIVEN = Tokenizer.build(by_space=True, version=1)


class SentenceTeacher:
    """`gold` and `dev` are the examples for fitting a head, if the model has none."""

    def __init__(self, name, gold=None, dev=None):
        self._name, self._gold, self._dev = name, gold, dev
        self._open = cache(self._open)

    def _open(self):
        from recipes.quantising import quantise

        start_tensorflow()
        gold, dev = (some and Corpus(some, self._name) for some in (self._gold, self._dev))
        options = TeacherOptions({}, gold, dev, make_settings("ner", {}), teaching.SCRATCH, False)
        teacher = open_teacher(get_task("ner"), self._name, None, options)
        quantise(teacher.transformer.network)
        if gold:
            log.info(f"The teacher's dev F1 is {100 * teacher.fit(gold, self._dev):.1f}.")
        return teacher

    def __call__(self, word_lists):
        texts, name = list(map("\t".join, word_lists)), self._name.rpartition("/")[2]
        found = teaching.answers(name, partial(_mentions, self._open), texts)
        pairs = zip(word_lists, found, strict=True)
        return [Sentence(words, [Mention(*m) for m in own]) for words, own in pairs]


def _mentions(open_it, texts):
    teacher, passages = open_it(), [Passage(0, text, text.split("\t")) for text in texts]
    examples = SoftTags().examples(teacher.labels, passages, teacher(passages))
    return [sentence.mentions for sentence in from_examples(examples, _AS_GIVEN)]

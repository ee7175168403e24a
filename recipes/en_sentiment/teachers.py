"""The teachers, which are the two earlier releases of this model.

Both learned from transformers, and they label text a hundred times as fast as those do.
"""

from functools import cache

import numpy as np

import ner_app
from ner_app.distillation.teachers import OwnTeacher
from ner_app.scoring.probabilities import softmax
from ner_app.store.model import digest
from ner_app.system import shipped_models
from ner_app.tasks import get_task

#: The first release learned most from DistilBERT, and is the better judge of critics' prose.
CRITIC = "en-sentiment-1"
#: The second is the better judge of everyday text, and of what is neutral.
EVERYDAY = "en-sentiment-2"


@cache
def _earlier(name):
    return ner_app.load(shipped_models() / "earlier" / name)


def judged(teacher_name, texts):
    """Map each text to that teacher's probabilities, of negative, neutral and positive."""
    texts = list(texts)
    logits, _ = _earlier(teacher_name).logits(texts)
    return dict(zip(texts, softmax(logits), strict=True))


class PreparedTeacher(OwnTeacher):
    """Hands `distill` the probabilities that the recipe has prepared for each text.

    `distill` also scores its teacher on the dev set, which the second release answers.
    """

    def __init__(self, probabilities_by_text):
        name = "earlier releases, templates and annotators"
        super().__init__(get_task("sentiment"), name, _earlier(EVERYDAY))
        self._prepared = {text.strip(): row for text, row in probabilities_by_text.items()}
        self.fingerprint = digest(row.round(2).tobytes() for row in self._prepared.values())

    def __call__(self, passages):
        texts = [passage.text for passage in passages]
        others = judged(EVERYDAY, [text for text in texts if text not in self._prepared])
        rows = [others[text] if text in others else self._prepared[text] for text in texts]
        return np.array(rows, np.float32)

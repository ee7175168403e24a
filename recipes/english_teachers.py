"""Have a transformer label more of the English pool, where the taggers are least sure.

    python -m recipes.english_teachers CORPORA_FOLDER en-ner|en-entities WORDS

`en-ner` learns from BERT, which follows CoNLL's conventions, and `en-entities` from spaCy's
transformer, which follows OntoNotes'. The answers are added to recipes/labels, where the taggers'
recipes find them. An answer is a list of `[start, end, label]`, and BERT adds its probability.
"""

import logging
import sys
from functools import cache
from pathlib import Path

import spacy
import torch
import transformers

from ner_app.text.tokenizer import Tokenizer
from recipes import english_pool
from recipes.plain_text import up_to
from recipes.quantising import quantise

BERT = "dslim/bert-base-NER"
SPACY = "en_core_web_trf"
BATCH_SIZE = 16
# The first version of the rules cuts text most nearly as CoNLL, and so BERT's training, did.
_CONLL_TOKENIZER = Tokenizer.build(version=1)
#: Each teacher's words are shared out like this among the pool's sources. BERT knows edited text
#: alone, and is worse than its student on the rest.
SHARES = {
    "en-ner": {"news": 0.35, "politics": 0.15, "headlines": 0.05, "encyclopedia": 0.45},
    "en-entities": {"news": 0.3, "politics": 0.25, "web": 0.2, "encyclopedia": 0.25},
}


@cache
def _bert():
    tokenizer = transformers.AutoTokenizer.from_pretrained(BERT)
    network = transformers.AutoModelForTokenClassification.from_pretrained(BERT).eval()
    quantise(network)
    return tokenizer, network


@torch.inference_mode()
def bert_entities(texts, tokenizer=_CONLL_TOKENIZER):
    """Yield each text's entities. A word takes the tag of its first subword, as in training."""
    subword_tokenizer, network = _bert()
    for first in range(0, len(texts), BATCH_SIZE):
        batch = texts[first : first + BATCH_SIZE]
        words = [tokenizer.split([text]).words for text in batch]
        inputs = subword_tokenizer(
            words, is_split_into_words=True, padding=True, return_tensors="pt"
        )
        probabilities, tag_ids = network(**inputs).logits.softmax(-1).max(-1)
        for row, text in enumerate(batch):
            tagged = []
            for index, (start, end) in enumerate(tokenizer.tokens(text)):
                # A word of invisible characters has no subword.
                if subwords := inputs.word_to_tokens(row, index):
                    tag = network.config.id2label[int(tag_ids[row, subwords.start])]
                    tagged.append((start, end, tag, float(probabilities[row, subwords.start])))
            yield _entities_of(tagged)


def _entities_of(tagged_words):
    """Join words with IOB2 tags into entities, each as sure as its least sure word."""
    entities = []
    previous_tag = "O"
    for start, end, tag, probability in tagged_words:
        if tag.startswith("I-") and tag[2:] == previous_tag[2:]:
            start, _, _, earlier_probability = entities.pop()
            probability = min(probability, earlier_probability)
        if tag != "O":
            entities.append([start, end, tag[2:], round(probability, 2)])
        previous_tag = tag
    return entities


@cache
def _spacy():
    pipeline = spacy.load(SPACY, enable=["transformer", "ner"])
    for layer in pipeline.get_pipe("transformer").model.walk():
        for shim in layer.shims:
            quantise(shim._model)
    return pipeline


def spacy_entities(texts):
    for document in _spacy().pipe(texts, batch_size=BATCH_SIZE):
        yield [[entity.start_char, entity.end_char, entity.label_] for entity in document.ents]


def main(corpora, tagger_name, words):
    known = english_pool.kept_answers(tagger_name)
    guesses = english_pool.guesses(Path(corpora), tagger_name)
    for source, share in SHARES[tagger_name].items():
        in_order = english_pool.least_sure([guess for guess in guesses if guess.source == source])
        new_texts = up_to(share * int(words), (text for text in in_order if text not in known))
        known.add(bert_entities if tagger_name == "en-ner" else spacy_entities, new_texts)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    main(*sys.argv[1:])

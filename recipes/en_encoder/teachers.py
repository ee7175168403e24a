"""The parser that labels plain text for the encoder. Its answers are kept on disk."""

from functools import cache

from recipes.teaching import SCRATCH, answers


@cache
def _parser(spacy_model):
    import spacy

    return spacy.load(spacy_model, exclude=["ner", "lemmatizer", "senter"])


def syntax(spacy_model, sentences):
    """Return each sentence's parts of speech, dependency labels and noun phrases, by spaCy."""

    def teach(batch):
        from spacy.tokens import Doc

        parser = _parser(spacy_model)
        documents = (Doc(parser.vocab, text.split(" ")) for text in batch)
        for document in parser.pipe(documents, batch_size=64):
            yield {
                "parts": [token.tag_ for token in document],
                "relations": [token.dep_ for token in document],
                "phrases": [[phrase.start, phrase.end] for phrase in document.noun_chunks],
            }

    texts = [" ".join(words) for words in sentences]
    return answers("en_core_web_lg-syntax", teach, texts, SCRATCH)

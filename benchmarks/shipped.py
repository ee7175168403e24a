"""The two English taggers on each kind of text, beside their peers and their earlier releases.

    python benchmarks/shipped.py CORPORA_FOLDER en-ner|en-entities [--dev MODEL]

Every system reads the corpus's own tokens, a sentence at a time. With `--dev` it only prints the
scores of MODEL on the dev sets. BERT takes many minutes, so its answers are kept in runs/.
"""

import argparse
import re
import sys
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

import results

import ner_app
from ner_app.system import shipped_models
from ner_app.tasks.ner.results import Document, Entity
from ner_app.tasks.ner.scores import score_entities
from ner_app.tasks.ner.steps import in_context
from ner_app.text.spans import Span
from ner_app.text.tokenizer import Tokenizer

sys.path.append(str(results.ROOT))
from recipes import teaching
from recipes.en_entities.spans import underlined
from recipes.english_pool import EARLIER_TAGGERS

SPACY_MODEL = "en_core_web_lg"
THREE_TYPES = {"PER", "ORG", "LOC"}
FOUR_TYPES = THREE_TYPES | {"MISC"}
#: This gives CoNLL's name for each of OntoNotes' types of names.
AS_CONLL = {
    **{"PERSON": "PER", "GPE": "LOC", "FAC": "LOC"},
    **dict.fromkeys(["NORP", "EVENT", "LANGUAGE", "WORK_OF_ART", "PRODUCT", "LAW"], "MISC"),
}
#: BERT learned from edited text, so it is compared on that alone.
BERT_SETS = ("CoNLL-2003", "WikiGold")
_HANDLE = re.compile(r"(?<!\S)@ ?\S*")
_BARE_NAME = re.compile(r"(?:[Tt]he )?(.+?)(?: ['’]s)?", re.DOTALL)


# Each system takes examples, and returns a list of `(start, end, label, score)` for each.


def our_system(name):
    tagger = ner_app.load(name)

    def tag(examples):
        documents = tagger.pipe(example.as_given for example in examples)
        return [[(e.start, e.end, e.label, e.score) for e in d.entities] for d in documents]

    return tag


def spacy_system():
    import spacy

    pipeline = spacy.load(SPACY_MODEL, enable=["ner"])

    def tag(examples):
        word_lists = ([e.text[start:end] for start, end in e.tokens] for e in examples)
        documents = pipeline.pipe(spacy.tokens.Doc(pipeline.vocab, words) for words in word_lists)
        return [
            [(e.tokens[x.start][0], e.tokens[x.end - 1][1], x.label_, 1.0) for x in document.ents]
            for e, document in zip(examples, documents, strict=True)
        ]

    return tag


def bert(examples):
    from recipes.english_teachers import bert_entities

    teach = partial(bert_entities, tokenizer=Tokenizer.build(by_space=True, version=1))
    return teaching.answers("bert-on-tests", teach, [e.text for e in examples], teaching.SCRATCH)


def name_sets(corpora, split):
    """Yield each corpus's title, its examples, and the types that it marks."""

    def read(path):
        return ner_app.read("ner", corpora / path).examples

    web = read(f"uner_en_ewt/{split}.iob2")
    yield "CoNLL-2003", read(f"conll2003/{split}.txt"), FOUR_TYPES
    if split == "test":
        yield "WikiGold", read("wikigold/train.txt"), FOUR_TYPES
    yield "EWT", web, THREE_TYPES
    yield "EWT in lower case", recased(web, str.lower), THREE_TYPES
    yield "EWT in capitals", recased(web, str.upper), THREE_TYPES
    yield "BTC", read(f"btc/{split}.conll"), THREE_TYPES


def recased(examples, change):
    """Change the letter case. Offsets must hold, so a letter that would grow stays as it is."""
    return [
        replace(e, text="".join(c if len(change(c)) > 1 else change(c) for c in e.text))
        for e in examples
    ]


def f1(examples, found, normalised):
    """Return F1 in points, after `normalised` has changed the spans of both sides alike."""
    gold = [normalised(example.text, example.spans) for example in examples]
    answers = [normalised(e.text, spans) for e, spans in zip(examples, found, strict=True)]
    return 100 * score_entities(gold, answers).f1


def names_of(types, text, spans):
    """Keep the spans of these types, under CoNLL's labels, unless they touch a handle."""
    handles = [handle.span() for handle in _HANDLE.finditer(text)]
    kept = []
    for start, end, label, *_ in spans:
        label = AS_CONLL.get(label, label)
        if label in types and not any(a < end and start < b for a, b in handles):
            kept.append(Span(start, end, label))
    return kept


def bare_names(text, spans):
    """Keep people, organisations and places, without OntoNotes' "the" and possessive."""
    return [
        Span(*_BARE_NAME.fullmatch(text, start, end).span(1), label)
        for start, end, label in names_of(THREE_TYPES, text, spans)
    ]


def as_underlined(text, spans, label=None):
    """Trim possessives and add currency signs. With a `label`, keep only the spans of that type."""
    return [Span(*span) for span in underlined(text, spans) if label in (None, span[2])]


def voted(examples, found):
    """Let the sentences of each document vote on their doubtful names."""
    sentences = [
        Document(e.text, [Entity(a, b, label, e.text[a:b], score) for a, b, label, score in spans])
        for e, spans in zip(examples, found, strict=True)
    ]
    after = []
    for _, rows in groupby(range(len(examples)), lambda row: examples[row].document):
        after += in_context([sentences[row] for row in rows])
    return [[(e.start, e.end, e.label) for e in sentence.entities] for sentence in after]


def en_ner_rows(corpora, split, systems):
    for title, examples, types in name_sets(corpora, split):
        found = {}
        for name, system in systems.items():
            if name != "BERT" or title in BERT_SETS:
                found[name] = system(examples)
        score = partial(f1, examples, normalised=partial(names_of, types))
        yield [title, *(score(found[name]) if name in found else None for name in systems)]
        if title in BERT_SETS:
            # The vote needs probabilities, which spaCy does not give.
            cells = [None if n == "spaCy" else score(voted(examples, found[n])) for n in systems]
            yield [f"{title} with the document vote", *cells]


def en_entities_rows(corpora, split, systems):
    examples = ner_app.read("ner", corpora / f"ontonotes5/{split}.conll.gz").examples
    found = [system(examples) for system in systems.values()]
    yield ["OntoNotes", *(f1(examples, spans, as_underlined) for spans in found)]
    for label in sorted({span.label for example in examples for span in example.spans}):
        one_type = partial(as_underlined, label=label)
        yield [f"Its `{label}`", *(f1(examples, spans, one_type) for spans in found)]
    for title, examples, _ in name_sets(corpora, split):
        yield [title, *(f1(examples, system(examples), bare_names) for system in systems.values())]


def print_name_pairs(tagger):
    """Try a word as a name and as an ordinary word. Both sentences must come out exactly."""
    lines = Path(__file__).with_name("name_pairs.txt").read_text(encoding="utf-8").splitlines()
    right = 0
    for line in lines:
        pair = re.sub(r"\[(.*?)\][A-Z]+", r"\1", line).split(" | ")
        found = [[(e.text, e.label) for e in tagger(text).entities] for text in pair]
        if found == [re.findall(r"\[(.*?)\]([A-Z]+)", line), []]:
            right += 1
        else:
            print(f"Wrong: {line} {found}")
    print(f"{right} of {len(lines)} pairs are right.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("name", choices=EARLIER_TAGGERS)
    parser.add_argument("--dev", metavar="MODEL")
    arguments = parser.parse_args()
    name = arguments.name
    rows_of = en_ner_rows if name == "en-ner" else en_entities_rows
    if arguments.dev:
        for title, score in rows_of(arguments.corpora, "dev", {"": our_system(arguments.dev)}):
            print(f"{title}: {score:.1f}", flush=True)
    else:
        systems = {"This model": our_system(name)}
        systems["Its last release"] = our_system(
            shipped_models() / "earlier" / EARLIER_TAGGERS[name]
        )
        if name == "en-ner":
            systems["BERT"] = bert
        systems["spaCy"] = spacy_system()
        rows = list(rows_of(arguments.corpora, "test", systems))
        results.record(name, ["Test set", *systems], rows, models=[name])
    if name == "en-ner":
        print_name_pairs(ner_app.load(arguments.dev or name))


if __name__ == "__main__":
    main()

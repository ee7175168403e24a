"""How well `--group` joins the mentions of Re-DocRED's test set.

    python benchmarks/grouping.py CORPORA_FOLDER

The corpus says which mentions of a document are one entity, so each document is grouped alone,
from its gold spans and labels. The rules were chosen on the dev set.
"""

import json
import sys
from collections import Counter
from itertools import combinations
from pathlib import Path

import results

from ner_app import Document, Entity
from ner_app.rules.matchers import phrase_key
from ner_app.tasks.ner.counting import Tally
from ner_app.text.spans import join_tokens

NAME_TYPES = ("PER", "ORG", "LOC", "MISC")


def read_documents(path):
    """Yield each document, with the number of the gold entity of each of its mentions."""
    for record in json.loads(path.read_text("utf-8")):
        text, offsets = join_tokens([token for tokens in record["sents"] for token in tokens])
        mentions = {}
        for number, entity in enumerate(record["vertexSet"]):
            for mention in entity:
                first = sum(map(len, record["sents"][: mention["sent_id"]])) + mention["pos"][0]
                last = first + mention["pos"][1] - mention["pos"][0] - 1
                if mention["type"] in NAME_TYPES:
                    mentions[offsets[first][0], offsets[last][1]] = mention["type"], number
        entities = []
        gold = []
        for (start, end), (label, number) in sorted(mentions.items()):
            entities.append(Entity(start, end, label, text[start:end], 1.0))
            gold.append(number)
        yield Document(text, entities), gold


def pairs(documents, group):
    """Yield each pair of mentions, with whether it was joined and whether it belongs together."""
    for document, gold in documents:
        tally = Tally(group)
        keys = tally.add(document)
        entities = tally.by_key()
        for one, other in combinations(range(len(keys)), 2):
            is_joined = entities[keys[one]] is entities[keys[other]]
            is_gold = gold[one] == gold[other]
            if is_joined or is_gold:
                yield document.entities[one].text, document.entities[other].text, is_joined, is_gold


def precision_and_recall(mention_pairs):
    counts = Counter((is_joined, is_gold) for *_, is_joined, is_gold in mention_pairs)
    right = counts[True, True]
    return 100 * right / (right + counts[True, False]), 100 * right / (right + counts[False, True])


def main(corpora):
    documents = list(read_documents(Path(corpora, "redocred/test.json")))
    grouped = list(pairs(documents, group=True))
    spelt_differently = [pair for pair in grouped if phrase_key(pair[0]) != phrase_key(pair[1])]
    selections = {
        "All, with `--group`": grouped,
        "All, without it": pairs(documents, group=False),
        "Only those that differ by more than case and spacing, with `--group`": spelt_differently,
    }
    rows = [[title, *precision_and_recall(chosen)] for title, chosen in selections.items()]
    results.record("grouping", ["Pairs of mentions", "Precision", "Recall"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

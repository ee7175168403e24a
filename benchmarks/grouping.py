"""How well `--group` joins Re-DocRED's mentions, and how its time grows with their number.

    python benchmarks/grouping.py CORPORA_FOLDER [SPLIT]

SPLIT is `test` by default, and the rules were chosen on `dev`. The corpus says which mentions of a
document are one entity, so each document is grouped alone, from its gold spans and labels.
"""

import json
import sys
import time
from collections import Counter
from itertools import combinations
from pathlib import Path

from ner_app import Document, Entity
from ner_app.rules.matchers import phrase_key
from ner_app.tasks.ner.counting import Tally
from ner_app.text.spans import join_tokens

NAME_TYPES = ("PER", "ORG", "LOC", "MISC")
SIZES = 250_000, 500_000, 1_000_000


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


def print_scores(documents):
    print("| Method | Pairs of mentions | Joined | Precision | Recall |\n|---|---|---|---|---|")
    for method, group in ("--counts", False), ("--counts --group", True):
        every_pair = list(pairs(documents, group))
        unlike = [pair for pair in every_pair if phrase_key(pair[0]) != phrase_key(pair[1])]
        for title, chosen in ("All", every_pair), ("Spelt differently", unlike):
            counts = Counter((is_joined, is_gold) for *_, is_joined, is_gold in chosen)
            right = counts[True, True]
            joined = right + counts[True, False]
            precision = f"{right / joined:.1%}" if joined else ""
            recall = right / (right + counts[False, True])
            print(f"| `{method}` | {title} | {joined:,} | {precision} | {recall:.1%} |")


def with_new_names(documents, mention_count):
    """Repeat the documents with other letters each time, so that distinct names grow as well."""
    letters = "abcdefghijklmnopqrstuvwxyz"
    for copy in range(mention_count):
        # This is an affine cipher. Its 312 keys are enough for three million mentions.
        factor = (1, 3, 5, 7, 9, 11, 15, 17, 19, 21, 23, 25)[copy // 26]
        cipher = "".join(letters[(factor * index + copy) % 26] for index in range(26))
        table = str.maketrans(letters + letters.upper(), cipher + cipher.upper())
        for document, _ in documents:
            text = document.text.translate(table)
            spans = [(entity.start, entity.end, entity.label) for entity in document.entities]
            yield Document(text, [Entity(*span, text[span[0] : span[1]], 1.0) for span in spans])
            mention_count -= len(spans)
            if mention_count <= 0:
                return


def print_times(documents):
    print("\n| Mentions | Groups | CPU seconds | Microseconds a mention |\n|---|---|---|---|")
    for size in SIZES:
        tally = Tally(group=True)
        seconds = 0.0
        for document in with_new_names(documents, size):
            start = time.process_time()
            tally.add(document)
            seconds += time.process_time() - start
        start = time.process_time()
        groups = len(tally.entities())
        seconds += time.process_time() - start
        print(f"| {size:,} | {groups:,} | {seconds:.1f} | {1e6 * seconds / size:.0f} |", flush=True)


def main(corpora, split="test"):
    documents = list(read_documents(Path(corpora, "redocred", f"{split}.json")))
    print_scores(documents)
    print_times(documents)


if __name__ == "__main__":
    main(*sys.argv[1:])

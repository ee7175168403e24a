"""Where test sentences go when no tagger is named, and what the choice costs in time.

    python benchmarks/routing.py CORPORA_FOLDER [SPLIT]

SPLIT is `test` by default. The weights of `ner_app/text/english.py` were chosen on `dev`.
"""

import sys
import time
from collections import Counter
from pathlib import Path
from statistics import mean

from measuring import COMMAND, measured, wikipedia_paragraphs

import ner_app

ENGLISH = {"EWT": "uner_en_ewt", "BTC": "btc", "CoNLL-2003": "conll2003"}
OTHERS = {
    "German": "germeval2014",
    "Portuguese": "uner_pt_bosque",
    "Swedish": "uner_sv_talbanken",
    "Croatian": "uner_hr_set",
    "Slovak": "uner_sk_snk",
    "Finnish": "turku_fi",
    "Russian": "wikiner_ru",
    "Chinese": "uner_zh_gsdsimp",
}
RUNS = 5
PARAGRAPHS = 500


def print_shares(corpora, split):
    """Count a sentence as going elsewhere if any part of it does."""
    router = ner_app.load().router
    names = list(router.scripts)
    print("| Sentences | Count | " + " | ".join(names) + " |")
    print("|---" * (len(names) + 2) + "|")
    strays = []
    for title, folder in (ENGLISH | OTHERS).items():
        [file] = Path(corpora, folder).glob(f"{split}.*")
        texts = [example.text for example in ner_app.read("ner", file).examples]
        counts = Counter()
        for text, parts in zip(texts, router.parts(texts), strict=True):
            others = [part.label for part in parts if part.label != router.default]
            counts[others[0] if others else router.default] += 1
            if others and title in ENGLISH:
                strays.append(f"{title}: {text}")
        shares = " | ".join(f"{counts[name] / len(texts):.2%}" for name in names)
        print(f"| {title} | {len(texts):,} | {shares} |")
    print("\nThese are the English sets' sentences that went elsewhere:", *strays, sep="\n")


def print_costs(corpora):
    """Print mean CPU times. The two ways take turns, so that a busy machine slows both alike."""
    texts = wikipedia_paragraphs(Path(corpora), PARAGRAPHS)
    words = sum(len(text.split()) for text in texts)
    first_answers = {None: [], "en-ner": []}
    speeds = {None: [], "en-ner": []}
    for _ in range(RUNS):
        for name in first_answers:
            options = ["--model", name] if name else []
            _, cpu_seconds, _ = measured(COMMAND, "tag", *options, "Ada flew to Oslo.")
            first_answers[name].append(cpu_seconds)

            tagger = ner_app.load(name, threads=1)
            tagger("Ada flew to Oslo.")
            start = time.process_time()
            list(tagger.pipe(texts))
            speeds[name].append(words / (time.process_time() - start))
    print("\n| Model | First answer, CPU seconds | English words a CPU second |\n|---|---|---|")
    for name, seconds in first_answers.items():
        print(f"| {name or 'By language'} | {mean(seconds):.2f} | {mean(speeds[name]):,.0f} |")


def main(corpora, split="test"):
    print_shares(corpora, split)
    print_costs(corpora)


if __name__ == "__main__":
    main(*sys.argv[1:])

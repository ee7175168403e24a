"""Where the sentences of each test set go when no tagger is named, one sentence at a time.

    python benchmarks/routing.py CORPORA_FOLDER [dev]

With `dev` it only prints the shares on the dev sets, on which the weights of
`ner_app/text/english.py` were chosen.
"""

import sys
from pathlib import Path

import results

import ner_app

#: For each set of sentences, these are its folder and the tagger that should read it.
CORPORA = {
    "English web text: EWT": ("uner_en_ewt", "en-ner"),
    "English news: CoNLL-2003": ("conll2003", "en-ner"),
    "Tweets, not all in English: BTC": ("btc", "en-ner"),
    "German": ("germeval2014", "multi-ner"),
    "Portuguese": ("uner_pt_bosque", "multi-ner"),
    "Swedish": ("uner_sv_talbanken", "multi-ner"),
    "Croatian": ("uner_hr_set", "multi-ner"),
    "Slovak": ("uner_sk_snk", "multi-ner"),
    "Finnish": ("turku_fi", "multi-ner"),
    "Russian": ("wikiner_ru", "multi-ner"),
    "Chinese": ("uner_zh_gsdsimp", "zh-ner"),
}


def main(corpora, split="test"):
    router = ner_app.load().router
    rows = []
    for title, (folder, tagger_name) in CORPORA.items():
        [file] = Path(corpora, folder).glob(f"{split}.*")
        texts = [example.text for example in ner_app.read("ner", file).examples]
        arrived = 0
        for text, parts in zip(texts, router.parts(texts), strict=True):
            # A sentence leaves the default tagger if any part of it does.
            others = [part.label for part in parts if part.label != router.default]
            arrived += (others[0] if others else router.default) == tagger_name
            if others and tagger_name == router.default:
                print(f"To {others[0]}: {text}")
        rows.append([title, len(texts), f"`{tagger_name}`", 100 * arrived / len(texts)])

    if split == "test":
        columns = ["Sentences", "Count", "Their tagger", "Percent that reach it"]
        results.record("routing", columns, rows, models=list(router.scripts))
    else:
        print(*rows, sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

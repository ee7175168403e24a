"""Measure what `redact` removes, what else it loses, and how fast it is, beside Presidio.

    python benchmarks/redaction.py CORPORA_FOLDER [PART]... [--alone]

The parts `accuracy` and `speed` read presidio_synth, and `names` the test sets of five corpora.
`thresholds` and `details` read only dev sets, and `details` needs Faker.

Presidio needs the `benchmarks` extra and spaCy's en_core_web_lg; `--alone` leaves it out.
ner-app runs with its default settings, and so with the shipped tagger for each text's language.
"""

import argparse
import json
import os
import re
import sys
import time
from pathlib import Path

import results

from ner_app.api.loading import read
from ner_app.api.redaction import redactor
from ner_app.rules.details import LABELS, find_details
from ner_app.rules.fields import find_named_values

# These are the types of presidio_synth that `redact` sets out to remove. The other six are ages,
# dates, places, nationalities, organisations and job titles.
PERSONAL_TYPES = set(
    "PERSON STREET_ADDRESS EMAIL_ADDRESS PHONE_NUMBER DOMAIN_NAME IBAN_CODE CREDIT_CARD IP_ADDRESS "
    "ZIP_CODE US_SSN US_DRIVER_LICENSE".split()
)
# These are Presidio's names for the same. It finds addresses only as LOCATION, with every place.
PRESIDIO_TYPES = set(
    "PERSON EMAIL_ADDRESS PHONE_NUMBER URL IBAN_CODE CREDIT_CARD IP_ADDRESS US_SSN US_ITIN "
    "US_DRIVER_LICENSE US_PASSPORT UK_NHS".split()
)
# Each corpus of names has a file for `dev` and one for `test`.
NAME_CORPORA = {
    "EWT": "uner_en_ewt/{}.iob2",
    "BTC": "btc/{}.conll",
    "GermEval": "germeval2014/{}.iob2",
    "wikiner_ru": "wikiner_ru/{}.txt.gz",
    "GSDSimp": "uner_zh_gsdsimp/{}.iob2",
}
ENGLISH_CORPORA = ("EWT", "BTC")
MODELS = ("en-ner", "en-details", "multi-ner", "zh-ner")
LEAST_SECONDS = 5  # Each system is timed for at least this much CPU time.
WARM_UP_TEXTS = 200


def presidio_analyzer():
    import tldextract
    from presidio_analyzer import AnalyzerEngine

    # Presidio's check of e-mail addresses would fetch the public suffix list, so use its own copy.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    return AnalyzerEngine()


def synthetic_texts(corpora):
    """Return presidio_synth's texts, and each one's spans as (start, end, label)."""
    records = json.loads(Path(corpora, "presidio_synth/train.json").read_bytes())
    texts = [record["full_text"] for record in records]
    all_spans = []
    for record in records:
        spans = record["spans"]
        all_spans.append(
            [(s["start_position"], s["end_position"], s["entity_type"]) for s in spans]
        )
    return texts, all_spans


def removed_by_ner_app(masker, texts):
    """Return each text's removed spans. A mask keeps the length, and so the old offsets."""
    return [result.placeholders for result in masker.pipe(texts)]


def removed_by_presidio(analyzer, texts, entities=None):
    from presidio_analyzer import BatchAnalyzerEngine

    batches = BatchAnalyzerEngine(analyzer)
    all_spans = []
    for found in batches.analyze_iterator(texts, "en", batch_size=64, entities=entities):
        all_spans.append([(result.start, result.end, result.entity_type) for result in found])
    return all_spans


def characters(texts, all_spans, labels=None):
    """Return (text number, offset) for each character in these spans that is no white space."""
    places = set()
    for number, (text, spans) in enumerate(zip(texts, all_spans, strict=True)):
        for start, end, label in spans:
            if labels is None or label in labels:
                places.update((number, at) for at in range(start, end) if not text[at].isspace())
    return places


def removed_and_lost(texts, personal, removed, ignored=frozenset()):
    """Return the percentages of the personal characters removed, and of the others lost."""
    personal = personal - ignored
    removed = removed - ignored
    total = sum(len("".join(text.split())) for text in texts)
    others = total - len(personal) - len(ignored)
    return [100 * len(personal & removed) / len(personal), 100 * len(removed - personal) / others]


def publish(name, columns, rows, is_whole):
    """Record a table that has all its rows, and only print any other."""
    if is_whole:
        decimals = {column: 2 for column in columns if column.lower().endswith("lost")}
        results.record(name, columns, rows, MODELS, decimals)
    else:
        for row in [columns, *rows]:
            print(*(f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row), sep=" | ")


def accuracy(corpora, analyzer):
    texts, gold = synthetic_texts(corpora)
    masker = redactor(style="mask", threads=1)
    systems = {"ner-app": characters(texts, removed_by_ner_app(masker, texts))}
    if analyzer:
        spans = removed_by_presidio(analyzer, texts)
        systems["Presidio, the same types"] = characters(texts, spans, PRESIDIO_TYPES)
        systems["Presidio, and LOCATION"] = characters(texts, spans, PRESIDIO_TYPES | {"LOCATION"})
        systems["Presidio, all its types"] = characters(texts, spans)

    personal = characters(texts, gold, PERSONAL_TYPES)
    marked = characters(texts, gold)
    rows = []
    for name, removed in systems.items():
        of_eleven = removed_and_lost(texts, personal, removed)
        rows.append([name, *of_eleven, *removed_and_lost(texts, marked, removed)])
    columns = ["System", "11 types: removed", "11 types: lost", "All 17: removed", "All 17: lost"]
    publish("redaction", columns, rows, analyzer)
    print_by_type(texts, gold, systems)


def print_by_type(texts, gold, systems):
    print(f"\n| Type | Characters | {' | '.join(f'{name}: removed' for name in systems)} |")
    for label in sorted({label for spans in gold for _, _, label in spans}):
        wanted = characters(texts, gold, {label})
        cells = [f"{len(wanted & removed) / len(wanted):.1%}" for removed in systems.values()]
        print(f"| {label} | {len(wanted):,} | {' | '.join(cells)} |")


def details(corpora, analyzer):
    """Measure what `en-details` adds to the patterns, on the dev set of its recipe."""
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from recipes.en_details.passages import dev_set

    texts, gold = zip(*dev_set(Path(corpora)), strict=True)
    # The dev set does not mark what the patterns find for certain, and names are measured apart.
    types = set(LABELS) - {"EMAIL", "URL", "IP", "UNREAD"}
    certain = [[match[:3] for match in find_details(text, ["EMAIL", "URL"])] for text in texts]
    ignored = characters(texts, gold, {"PER"}) | characters(texts, certain)
    by_patterns = []
    for text in texts:
        matches = [*find_details(text, types), *find_named_values(text)]
        by_patterns.append([match[:3] for match in matches if match.label in types])
    masker = redactor(types=types, style="mask", threads=1)
    systems = {
        "Patterns": characters(texts, by_patterns),
        "Patterns and en-details": characters(texts, removed_by_ner_app(masker, texts)),
    }

    personal = characters(texts, gold, types)
    rows = []
    for name, removed in systems.items():
        rows.append([name, *removed_and_lost(texts, personal, removed, ignored)])
    publish("redaction-details", ["System", "Removed", "Lost"], rows, is_whole=True)
    print_by_type(texts, gold, systems)


def names(corpora, analyzer, split="test", min_scores=(None,)):
    """Measure people's names alone. Text in a script that no model reads counts as removed."""
    rows = []
    maskers = {}
    for min_score in min_scores:
        name = f"ner-app at {min_score}" if min_score else "ner-app"
        maskers[name] = redactor(types="PER", style="mask", min_score=min_score, threads=1)

    for corpus, file in NAME_CORPORA.items():
        examples = read("ner", Path(corpora, file.format(split))).examples
        texts = [example.text for example in examples]
        people = characters(texts, [example.spans for example in examples], {"PER"})
        # BTC marks handles as names, and parts most of them from their @, which no real text does.
        handles = []
        for text in texts:
            handles.append([(*handle.span(), "") for handle in re.finditer(r"@ ?\w+", text)])
        ignored = characters(texts, handles)

        systems = {name: removed_by_ner_app(masker, texts) for name, masker in maskers.items()}
        if analyzer and corpus in ENGLISH_CORPORA:
            systems["Presidio"] = removed_by_presidio(analyzer, texts, ["PERSON"])
        for system, spans in systems.items():
            cells = removed_and_lost(texts, people, characters(texts, spans), ignored)
            rows.append([corpus, system, *cells])
        if corpus == "BTC" and split == "test":
            masker = redactor(types="PER,HANDLE,USER", style="mask", threads=1)
            removed = characters(texts, removed_by_ner_app(masker, texts))
            rows.append(["BTC, with handles", "ner-app", *removed_and_lost(texts, people, removed)])
    columns = ["Corpus", "System", "Removed", "Lost"]
    publish("redaction-names", columns, rows, analyzer and split == "test")


def thresholds(corpora, analyzer):
    names(corpora, analyzer, "dev", [None, 0.3, 0.2, 0.1, 0.05, 0.04, 0.03, 0.02, 0.01])


def speed(corpora, analyzer):
    """Time each system on one core. Presidio only finds, while ner-app also writes new texts."""
    texts, _ = synthetic_texts(corpora)
    masker = redactor(style="mask", threads=1)
    systems = {"ner-app": lambda batch: removed_by_ner_app(masker, batch)}
    if analyzer:
        entities = sorted(PRESIDIO_TYPES | {"LOCATION"})
        systems["Presidio, in batches"] = lambda batch: removed_by_presidio(
            analyzer, batch, entities
        )
        systems["Presidio, a text at a time"] = lambda batch: [
            analyzer.analyze(text, "en", entities) for text in batch
        ]

    speeds = {}
    for name, redact in systems.items():
        redact(texts[:WARM_UP_TEXTS])
        start = time.process_time()
        rounds = 0
        while time.process_time() - start < LEAST_SECONDS:
            redact(texts)
            rounds += 1
        speeds[name] = rounds * len(texts) / (time.process_time() - start)
    rows = [[name, round(speed), speeds["ner-app"] / speed] for name, speed in speeds.items()]
    publish("redaction-speed", ["System", "Texts a second", "ner-app is faster by"], rows, analyzer)


def main():
    parts = {part.__name__: part for part in (accuracy, names, speed, thresholds, details)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"One of {', '.join(parts)}.")
    parser.add_argument("--alone", action="store_true", help="Leave Presidio out.")
    arguments = parser.parse_args()
    if not parts.keys() >= set(arguments.parts):
        parser.error(f"the parts are {', '.join(parts)}")
    if "speed" in arguments.parts and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    analyzer = None if arguments.alone else presidio_analyzer()
    for name in arguments.parts or ["accuracy"]:
        parts[name](arguments.corpora, analyzer)


if __name__ == "__main__":
    main()

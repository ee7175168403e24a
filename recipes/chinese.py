"""Chinese text for the recipes, and the tokenizer that reads both of its scripts alike."""

import gzip
from functools import cache

import numpy as np
from opencc import OpenCC

from ner_app import load, read
from ner_app.system import shipped_models
from ner_app.text.tokenizer import Tokenizer

SHARED_RUN = 15  # This many characters in a row show a sentence to be one of GSDSimp's.
HAN = range(0x3400, 0xA000)
simplified = OpenCC("t2s").convert


@cache
def simplified_codes():
    """Map the code point of each traditional character to that of its simplified form."""
    forms = {code: simplified(chr(code)) for code in HAN}
    return {code: ord(form) for code, form in forms.items() if len(form) == 1 and ord(form) in HAN}


def folding_tokenizer():
    """It reads each traditional character as its simplified form, so one model serves both."""
    base = Tokenizer.build()
    folds = base.folds.copy()
    folds[list(simplified_codes())] = list(simplified_codes().values())
    changed = np.flatnonzero(folds != np.arange(len(folds))).astype(np.int32)
    return Tokenizer(base.tables | {"fold_from": changed, "fold_to": folds[changed]})


@cache
def first_tagger():
    """Open the first release of zh-ner, which learned from a teacher built on BERT."""
    return load(shipped_models() / "earlier/zh-ner-1")


def gsd(corpora, split):
    return read("ner", next((corpora / "uner_zh_gsdsimp").glob(f"{split}.iob2*"))).examples


def wikipedia(corpora):
    """Return the text of Chinese Wikipedia, with a paragraph on each line."""
    return gzip.decompress((corpora / "wikipedia_zh/train.txt.gz").read_bytes()).decode()


def is_held_out(corpora, text):
    """Say whether the text shares a sentence with GSDSimp's dev or test set."""
    return not _held_out_runs(corpora).isdisjoint(_runs(text))


@cache
def _held_out_runs(corpora):
    examples = [*gsd(corpora, "dev"), *gsd(corpora, "test")]
    return {run for example in examples for run in _runs(example.text)}


def _runs(text):
    text = "".join(text.split())
    return {text[first : first + SHARED_RUN] for first in range(len(text) - SHARED_RUN + 1)}

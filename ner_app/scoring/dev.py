"""The one score, from 0 to 1, by which training chooses an epoch."""

NAMES = {"ner": "F1", "sentiment": "score", "lm": "perplexity", "seq2seq": "exact match"}


def as_shown(task: str, score: float) -> float:
    """A percentage, except that a language model's score is one over its perplexity."""
    return 1 / max(score, 1e-30) if task == "lm" else 100 * score


def described(task: str, score: float) -> str:
    return f"{NAMES[task]} {as_shown(task, score):.2f}"

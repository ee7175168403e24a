"""The transformers whose speed speed.py compares with ours."""

import torch
import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.set_num_threads(1)

BATCH = 32
BERT = "dslim/bert-base-NER"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_MODEL_CLASSES = {
    BERT: transformers.AutoModelForTokenClassification,
    DISTILBERT: transformers.AutoModelForSequenceClassification,
}


class Transformer:
    """A model of the hub, in float32 and on one thread."""

    def __init__(self, name):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.network = _MODEL_CLASSES[name].from_pretrained(name, dtype=torch.float32).eval()

    @torch.inference_mode()
    def pipe(self, texts):
        """Yield each text's likeliest labels. Unlike our taggers, this makes no spans of them."""
        for batch in _batches(texts):
            inputs = self.tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            yield from self.network(**inputs).logits.argmax(-1)


def typical_batches(sentences, count):
    """Return whole batches from all lengths of a large sorted pool, so with little padding."""
    batches = _batches(sorted(sentences, key=len))
    middles = [len(batches) * (2 * part + 1) // (2 * count) for part in range(count)]
    return [sentence for middle in middles for sentence in batches[middle]]


def _batches(items):
    return [items[first : first + BATCH] for first in range(0, len(items), BATCH)]

"""Was or were, in "The cat, which …, was full" and "The cats, which …, were full".

    python benchmarks/long_distance.py

One forward layer reads up to the verb, and its last state chooses the verb. A prefix of random
length comes before the subject, and every other noun has a random number. So neither a position nor
a count gives the answer: only remembering the subject does.
"""

import numpy as np
import results
from measuring import SEEDS

from ner_app.settings import CELL_NAMES
from ner_app.system import start_tensorflow

# A distance is the number of words between the subject and the verb.
SHORTEST, LONGEST = 5, 100
UNITS = 32
STEPS = 1000
BATCH_SIZE = 64
TEST_SENTENCES = 2000

NOUNS = "cat dog bird horse farmer girl boy fox".split()
PLURALS = [f"{noun}s" for noun in NOUNS]
VERBS = "ate saw chased followed liked found".split()
PREPOSITIONS = "near behind beside with".split()
# The empty word has the id 0, which is padding.
WORDS = ["", "the", ",", "which", "and", "then", *VERBS, *PREPOSITIONS, *NOUNS, *PLURALS]
WORD_IDS = {word: word_id for word_id, word in enumerate(WORDS)}


def sentence(distance, rng):
    """Return the words before the verb, and whether the subject is plural."""

    def one_of(words):
        return words[rng.integers(len(words))]

    prefix = []
    for _ in range(rng.integers(5)):
        prefix += [one_of(PREPOSITIONS), "the", one_of(NOUNS + PLURALS)]

    clause = [",", "which", one_of(VERBS)]
    while len(clause) + 3 <= distance:
        clause += ["the", one_of(NOUNS + PLURALS)]
        if len(clause) + 5 > distance:
            break
        clause += [one_of(PREPOSITIONS)] if rng.integers(2) else ["and", one_of(VERBS)]
    # A filler makes the distance exact, with the comma that closes the clause.
    clause += ["then"] * (distance - 1 - len(clause))

    subject = one_of(NOUNS + PLURALS)
    return (*prefix, "the", subject, *clause, ","), subject in PLURALS


def as_arrays(examples):
    word_ids = np.zeros((len(examples), max(len(words) for words, _ in examples)), "int32")
    for row, (words, _) in zip(word_ids, examples, strict=True):
        row[: len(words)] = [WORD_IDS[word] for word in words]
    return word_ids, np.array([is_plural for _, is_plural in examples], "float32")


def make_data(seed):
    """Return batches whose distances are log-uniform, and a test set at the longest distance."""
    rng = np.random.default_rng(seed)
    test = [sentence(LONGEST, rng) for _ in range(TEST_SENTENCES)]
    held_out = set(test)
    batches = []
    for _ in range(STEPS):
        distances = np.exp(rng.uniform(np.log(SHORTEST), np.log(LONGEST), BATCH_SIZE))
        drawn = [sentence(round(distance), rng) for distance in distances]
        batches.append(as_arrays([example for example in drawn if example not in held_out]))
    return batches, as_arrays(test)


def build_network(cell):
    import keras

    from ner_app.layers import DeepBidirectional
    from ner_app.layers.pooling import Pooling

    word_ids = keras.Input((None,), dtype="int32")
    is_word = word_ids > 0
    # The embedding is a product, because Keras's optimisers mishandle a lookup's repeated rows.
    unit_normal = keras.initializers.RandomNormal(stddev=1)
    embed = keras.layers.Dense(16, use_bias=False, kernel_initializer=unit_normal)
    vectors = embed(keras.ops.one_hot(word_ids, len(WORDS)))
    states = DeepBidirectional(cell, UNITS, one_direction=True)(vectors, mask=is_word)
    last_state = Pooling("last", 1)(states, is_word)
    network = keras.Model(word_ids, keras.layers.Dense(1)(last_state))

    rate = keras.optimizers.schedules.CosineDecay(0.01, STEPS)
    optimiser = keras.optimizers.Adam(rate, global_clipnorm=1.0)
    network.compile(optimiser, keras.losses.BinaryCrossentropy(from_logits=True))
    return network


def accuracy(cell, seed, batches, test):
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(seed)
    network = build_network(cell)
    # The batches differ in both sizes, so open shapes keep the step from being traced again.
    signature = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None])
    dataset = tf.data.Dataset.from_generator(lambda: iter(batches), output_signature=signature)
    network.fit(dataset, steps_per_epoch=len(batches), shuffle=False, verbose=0)

    word_ids, is_plural = test
    logits = network.predict(word_ids, batch_size=500, verbose=0)[:, 0]
    return np.mean((logits > 0) == is_plural)


def main():
    start_tensorflow()
    data = {seed: make_data(seed) for seed in SEEDS}
    rows = []
    for cell in CELL_NAMES:
        accuracies = [accuracy(cell, seed, *data[seed]) for seed in SEEDS]
        perfect_runs = sum(round(100 * share, 1) == 100 for share in accuracies)
        rows.append([f"`{cell}`", f"{perfect_runs} of {len(SEEDS)}"])
    results.record("long-distance", ["Cell", f"Runs that score 100% at {LONGEST} words"], rows)


if __name__ == "__main__":
    main()

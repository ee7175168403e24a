"""Call an exported tagger with TensorFlow alone.

Usage: python call_saved_model.py FOLDER TEXT...
"""

import sys

import tensorflow as tf

folder, *texts = sys.argv[1:]
model = tf.saved_model.load(folder)
outputs = model.signatures["serving_default"](text=tf.constant(texts, tf.string))
found = {name: tensor.numpy() for name, tensor in outputs.items()}

for row, text in enumerate(texts):
    print(text)
    for i in range(found["count"][row]):  # the rest of the row is padding
        name = text[found["start"][row, i] : found["end"][row, i]]
        print(f"  {name}\t{found['label'][row, i].decode()}\t{found['score'][row, i]:.2f}")

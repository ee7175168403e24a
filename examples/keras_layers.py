"""ner_app's layers in an ordinary Keras model. Word 1 says that the next word is a name."""

import keras
import numpy as np

from ner_app.layers import CRF, CRFLoss, DeepBidirectional

random = np.random.default_rng(0)
words = random.integers(1, 6, (512, 12)) * (np.arange(12) < random.integers(4, 13, (512, 1)))
tags = np.pad(words[:, :-1] == 1, [(0, 0), (1, 0)]).astype(int)

model = keras.Sequential(
    [
        keras.layers.Embedding(6, 16, mask_zero=True),
        DeepBidirectional(cell="gru", units=16, depth=2),
        CRF(["O", "B-PER", "I-PER"]),
    ]
)
model.compile(keras.optimizers.Adam(0.01), CRFLoss())
stop = keras.callbacks.EarlyStopping(patience=2)
model.fit(words, tags, epochs=6, validation_split=0.2, callbacks=[stop], verbose=2)

model.save("tagger.keras")
reloaded = keras.models.load_model("tagger.keras")
predicted = reloaded.layers[-1].decode(reloaded.predict(words, verbose=0), mask=words > 0)
print(predicted[0].numpy(), tags[0])

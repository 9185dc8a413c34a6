"""Keras's `fit`: a convolutional network finds the brighter half of an image.

Run it with KERAS_BACKEND=jax.
"""

import keras
import numpy as np

keras.utils.set_random_seed(0)
images = np.random.default_rng(0).normal(size=(512, 12, 12, 1)).astype(np.float32)
labels = images[:, :6].sum((1, 2, 3)) > images[:, 6:].sum((1, 2, 3))
model = keras.Sequential(
    [
        keras.Input((12, 12, 1)),
        keras.layers.Conv2D(8, 3, padding="same"),
        keras.layers.BatchNormalization(),
        keras.layers.Activation("gelu"),
        keras.layers.AveragePooling2D(2),
        keras.layers.Flatten(),
        keras.layers.Dropout(0.1),
        keras.layers.Dense(1, activation="sigmoid"),
    ]
)
model.compile(keras.optimizers.SGD(0.05), "binary_crossentropy", metrics=["accuracy"])
print(*model.fit(images, labels, batch_size=64, epochs=4, verbose=0).history["loss"])

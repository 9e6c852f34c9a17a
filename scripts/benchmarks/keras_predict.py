"""A Keras user's script to classify one file: MODEL.keras IMAGE. With no image it saves a model."""

import sys

import keras
import numpy as np

if len(sys.argv) == 2:
    from scripts.benchmarks.keras_peer import build

    build(150).save(sys.argv[1])
else:
    model = keras.saving.load_model(sys.argv[1], compile=False)
    image = np.asarray(keras.utils.load_img(sys.argv[2], target_size=(150, 150)), np.float32)
    print(keras.ops.softmax(model(image[None] / 255)).numpy())

"""Attention-VGG16 in Keras on TensorFlow, with a cached tf.data pipeline."""

import itertools

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from scripts.benchmarks.worker import CLASSES, Task, Work, random_images, serve


def build(task: Task) -> keras.Model:
    if task.precision == "bfloat16":
        keras.config.set_dtype_policy("mixed_bfloat16")
    size = task.size
    x = images = keras.Input((size, size, 3))
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3)):
        for _ in range(depth):
            x = layers.Conv2D(
                width, 3, padding="same", activation="relu", kernel_initializer="he_normal"
            )(x)
        x = layers.MaxPool2D()(x)
    summary = keras.ops.stack([keras.ops.mean(x, -1), keras.ops.max(x, -1)], -1)
    attention = layers.Conv2D(1, 7, padding="same", use_bias=False, activation="sigmoid")(summary)
    x = layers.Dropout(0.5)(layers.Flatten()(layers.Concatenate()([x, attention])))
    return keras.Model(images, layers.Dense(CLASSES)(layers.Dense(256, activation="relu")(x)))


def _compiled(task: Task) -> keras.Model:
    model = build(task)
    model.compile(
        keras.optimizers.Adam(1e-4),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=["accuracy"],
    )
    return model


def _colour(grey: np.ndarray) -> np.ndarray:
    return np.repeat(grey[..., None] / np.float32(255), 3, -1)


def epoch(task: Task) -> Work:
    model, arrays = _compiled(task), np.load(f"{task.files}/arrays.npz")
    augment = keras.Sequential(
        [
            layers.RandomRotation(50 / 360, "nearest"),
            layers.RandomTranslation(0.2, 0.2, "nearest"),
            layers.RandomZoom(0.1, 0.1, "nearest"),
            layers.RandomFlip(),
            layers.RandomBrightness(20 / 255, (0, 1)),
        ]
    )
    train, validation = (
        tf.data.Dataset.from_tensor_slices(
            (arrays[part][..., None] / np.float32(255), arrays[f"{part}_labels"])
        ).cache()
        for part in ("train", "validation")
    )
    train = (
        train.shuffle(len(train))
        .batch(task.batch)
        .map(lambda x, y: (tf.repeat(augment(x, training=True), 3, -1), y), tf.data.AUTOTUNE)
        .prefetch(2)
    )
    validation = validation.batch(task.batch).map(lambda x, y: (tf.repeat(x, 3, -1), y)).prefetch(2)
    callbacks = [
        keras.callbacks.ModelCheckpoint(f"{task.files}/last.keras"),
        keras.callbacks.ModelCheckpoint(
            f"{task.files}/best.weights.h5", save_best_only=True, save_weights_only=True
        ),
    ]
    epochs = itertools.count()

    def work() -> int:
        first = next(epochs)
        model.fit(
            train,
            validation_data=validation,
            initial_epoch=first,
            epochs=first + 1,
            callbacks=callbacks,
            verbose=0,
        )
        return len(arrays["train_labels"])

    return work


def infer(task: Task) -> Work:
    model, images = build(task), _colour(random_images(task))
    forward = tf.function(lambda x: model(x, training=False))
    return lambda: len(forward(images).numpy())


if __name__ == "__main__":
    serve({"epoch": epoch, "infer": infer})

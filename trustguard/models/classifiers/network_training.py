"""Training the network with Keras. Importing this module loads TensorFlow."""

import keras
import numpy as np
import tensorflow as tf

from trustguard.balancing.methods import Examples
from trustguard.errors import InputError
from trustguard.models.classifiers.base import FITTING, Floats, Settings
from trustguard.progress import Progress


def build_network(inputs: int) -> keras.Sequential:
    """The published layers. The output's sigmoid is applied in the loss, so that the model gives log-odds."""
    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input((inputs,)),
            *(layers.Dense(128, "relu"), layers.BatchNormalization(), layers.Dropout(0.3)),
            *(layers.Dense(64, "relu"), layers.BatchNormalization(), layers.Dropout(0.3)),
            *(layers.Dense(32, "relu"), layers.Dropout(0.2)),
            layers.Dense(1),
        ]
    )


def trained_layers(
    train: Examples, held: Examples, settings: Settings, seed: int, progress: Progress
) -> list[tuple[Floats, Floats]]:
    keras.utils.set_random_seed(seed)
    network = build_network(train.matrix.shape[1])
    network.compile(
        keras.optimizers.Adam(settings["learning_rate"]),
        keras.losses.BinaryCrossentropy(from_logits=True),
        steps_per_execution=64,
    )
    epochs, patience = int(settings["epochs"]), int(settings["patience"])

    def report(epoch: int, logs: dict[str, float]) -> None:
        if not np.isfinite(logs["loss"]):
            raise InputError("The network diverged. Lower its learning rate.")
        progress(
            FITTING, (epoch + 1) / epochs, step=epoch + 1, loss=logs["loss"], validation_loss=logs["val_loss"]
        )

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=report)]
    if patience:
        callbacks += [
            keras.callbacks.ReduceLROnPlateau(factor=0.3, patience=patience // 2),
            keras.callbacks.EarlyStopping(patience=patience, restore_best_weights=True),
        ]
    network.fit(
        _batches(train, int(settings["batch"]), seed),
        validation_data=_batches(held, 8192, seed),
        epochs=epochs,
        callbacks=callbacks,
        shuffle=False,
        verbose=0,
    )
    return folded_layers(network)


def folded_layers(network: keras.Sequential) -> list[tuple[Floats, Floats]]:
    """Each dense layer's weights and bias, with the batch normalisation before it folded in."""
    folded = []
    gain = shift = None
    for layer in network.layers:
        weights = [array.astype(np.float64) for array in layer.get_weights()]
        if isinstance(layer, keras.layers.BatchNormalization):
            gamma, beta, mean, variance = weights
            gain = gamma / np.sqrt(variance + layer.epsilon)
            shift = beta - mean * gain
        elif isinstance(layer, keras.layers.Dense):
            kernel, bias = weights
            folded.append((kernel, bias) if gain is None else (gain[:, None] * kernel, shift @ kernel + bias))
            gain = shift = None
    return folded


def _batches(examples: Examples, size: int, seed: int) -> tf.data.Dataset:
    """Shuffling row numbers and gathering whole batches is many times quicker than shuffling rows."""
    parts = [tf.constant(part) for part in (examples.matrix, examples.labels[:, None], examples.weights)]
    count = len(examples.labels)
    rows = tf.data.Dataset.range(count).shuffle(count, seed=seed).batch(size)
    return rows.map(lambda batch: tuple(tf.gather(part, batch) for part in parts))

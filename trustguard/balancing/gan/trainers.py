"""The two adversarial training loops, in Keras. Importing this module loads TensorFlow.

With networks this small, a step in Python costs far more than its arithmetic. So many steps run in one
XLA-compiled call, and each network's weights form one vector, which makes an Adam update one operation.
"""

from abc import ABC, abstractmethod
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trustguard.balancing.gan.generator import Weights
from trustguard.balancing.gan.marginals import Floats
from trustguard.balancing.gan.recipes import LEAK, Architecture

BATCH = 64
_GRADIENT_PENALTY = 1.0
_INSTANCE_NOISE = 0.1
_AVERAGING = 0.995


def build_network(architecture: Architecture, seed: int = 0) -> keras.Sequential:
    """A sigmoid output is left to the loss, which is exact where the probability would round to 0 or 1."""
    layers = [keras.Input((architecture.inputs,))]
    for place, layer in enumerate(architecture.layers):
        initializer = type(keras.initializers.get(layer.initializer))(seed=(seed * 16 + place) % 2**31)
        activation = "relu" if layer.activation == "relu" else None
        layers.append(keras.layers.Dense(layer.units, activation, kernel_initializer=initializer))
        if layer.activation == "leaky relu":
            layers.append(keras.layers.LeakyReLU(LEAK))
        if layer.normalised:
            layers.append(keras.layers.BatchNormalization())
    return keras.Sequential(layers)


class GanNetwork:
    """A Keras model with its optimiser."""

    def __init__(self, architecture: Architecture, optimizer: keras.Optimizer, seed: int) -> None:
        self.model, self._optimizer = build_network(architecture, seed), optimizer
        self._shapes = [tuple(weight.shape) for weight in self.model.trainable_variables]
        self._sizes = [int(np.prod(shape)) for shape in self._shapes]
        self.vector = keras.Variable(np.concatenate([np.ravel(w) for w in self.model.trainable_variables]))
        optimizer.build([self.vector])

    def __call__(self, inputs: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        weights = list(map(tf.reshape, tf.split(self.vector.value, self._sizes), self._shapes))
        statistics = self.model.non_trainable_variables
        outputs, updated = self.model.stateless_call(
            weights, [statistic.value for statistic in statistics], inputs, training=training
        )
        if training:
            for statistic, value in zip(statistics, updated, strict=True):
                statistic.assign(value)
        return outputs

    def learn(self, gradient: tf.Tensor) -> None:
        self._optimizer.apply([gradient])

    def weights(self, vector: Any) -> Weights:
        """As `get_weights` would give them, with `vector` for the trainable ones."""
        parts = map(np.reshape, np.split(vector.numpy(), np.cumsum(self._sizes)[:-1]), self._shapes)
        return [next(parts) if weight.trainable else weight.numpy() for weight in self.model.weights]


class Trainer(ABC):
    def __init__(
        self,
        architectures: tuple[Architecture, Architecture],
        points: Floats,
        conditions: Any,
        learning_rate: float,
        seed: int,
    ) -> None:
        """`conditions` holds each real point's group as indicators."""
        self.generator, self.discriminator = (
            GanNetwork(architecture, self._optimizer(learning_rate), 2 * seed + place)
            for place, architecture in enumerate(architectures)
        )
        self._points, self._conditions = tf.constant(points, tf.float32), tf.constant(conditions)
        self._noise_width = architectures[0].inputs - conditions.shape[1]
        self._random = np.random.default_rng(seed)
        self._compiled = tf.function(self._steps, jit_compile=True, autograph=False)

    def train(self, epochs: int, at_once: int) -> Floats:
        """The mean generator loss, discriminator loss and discriminator accuracy over these epochs.

        Every call draws noise for `at_once` epochs, since another shape would be compiled anew.
        """
        totals = np.zeros(3)
        for done in range(0, epochs, at_once):
            rows = self._random.integers(len(self._points), size=(at_once, BATCH), dtype=np.int32)
            noises = [
                self._random.standard_normal((at_once, *size), np.float32) for size in self._noise_shapes()
            ]
            totals += self._compiled(tf.constant(min(at_once, epochs - done)), rows, *noises).numpy()
        return totals / epochs

    def _steps(self, epochs: tf.Tensor, *draws: tf.Tensor) -> tf.Tensor:
        def step(epoch: tf.Tensor, totals: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return epoch + 1, totals + tf.stack(self._step(*(tf.gather(draw, epoch) for draw in draws)))

        return tf.while_loop(lambda epoch, _: epoch < epochs, step, (0, tf.zeros(3)))[1]

    @abstractmethod
    def weights(self) -> Weights:
        """The generator as it stands."""

    @abstractmethod
    def _optimizer(self, learning_rate: float) -> keras.Optimizer: ...

    @abstractmethod
    def _noise_shapes(self) -> list[tuple[int, ...]]: ...

    @abstractmethod
    def _step(self, rows: tf.Tensor, noise: tf.Tensor, more_noise: tf.Tensor, /) -> list[tf.Tensor]: ...


class PublishedTrainer(Trainer):
    """The discriminator learns from 32 real rows, then from 32 generated; then the generator from 64."""

    def weights(self) -> Weights:
        return self.generator.weights(self.generator.vector)

    def _optimizer(self, learning_rate: float) -> keras.Optimizer:
        return keras.optimizers.Adam(learning_rate)

    def _noise_shapes(self) -> list[tuple[int, ...]]:
        return [(BATCH // 2, self._noise_width), (BATCH, self._noise_width)]

    def _step(self, rows: tf.Tensor, noise: tf.Tensor, more_noise: tf.Tensor, /) -> list[tf.Tensor]:
        real_loss, real_accuracy = self._train_discriminator(
            tf.gather(self._points, rows[: BATCH // 2]), sign=1
        )
        made_loss, made_accuracy = self._train_discriminator(self.generator(noise), sign=-1)
        with tf.GradientTape() as tape:
            loss = _cross_entropy(self.discriminator(self.generator(more_noise, training=True)))
        self.generator.learn(tape.gradient(loss, self.generator.vector.value))
        return [loss, (real_loss + made_loss) / 2, (real_accuracy + made_accuracy) / 2]

    def _train_discriminator(self, points: tf.Tensor, *, sign: int) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = sign * self.discriminator(points)
            loss = _cross_entropy(logits)
        self.discriminator.learn(tape.gradient(loss, self.discriminator.vector.value))
        return loss, _accuracy(logits)


class RegularisedTrainer(Trainer):
    """A conditional GAN, kept from memorising and oscillating.

    The discriminator sees blurred rows and pays for a steep slope at real ones (the R1 penalty). The
    generator that is kept is a moving average of the one being trained.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._average = tf.Variable(self.generator.vector.value)

    def weights(self) -> Weights:
        return self.generator.weights(self._average)

    def _optimizer(self, learning_rate: float) -> keras.Optimizer:
        return keras.optimizers.Adam(learning_rate, beta_1=0.5, beta_2=0.99)

    def _noise_shapes(self) -> list[tuple[int, ...]]:
        return [(BATCH, self._noise_width), (2, BATCH, self._points.shape[1])]

    def _step(self, rows: tf.Tensor, noise: tf.Tensor, blur: tf.Tensor, /) -> list[tf.Tensor]:
        conditions, real = (
            tf.gather(self._conditions, rows),
            tf.gather(self._points, rows) + _INSTANCE_NOISE * blur[0],
        )
        with tf.GradientTape(persistent=True) as tape:
            made = self.generator(tf.concat([noise, conditions], 1)) + _INSTANCE_NOISE * blur[1]
            with tf.GradientTape() as slopes:
                slopes.watch(real)
                on_real = self.discriminator(tf.concat([real, conditions], 1))
            steepness = tf.reduce_sum(tf.square(slopes.gradient(on_real, real))) / BATCH
            on_made = self.discriminator(tf.concat([made, conditions], 1))
            logits = tf.concat([on_real, -on_made], 0)
            generator_loss, discriminator_loss = _cross_entropy(on_made), _cross_entropy(logits)
            penalised = 2 * discriminator_loss + _GRADIENT_PENALTY * steepness
        losses = {self.generator: generator_loss, self.discriminator: penalised}
        gradients = {network: tape.gradient(loss, network.vector.value) for network, loss in losses.items()}
        for network, gradient in gradients.items():
            network.learn(gradient)
        self._average.assign_add((1 - _AVERAGING) * (self.generator.vector.value - self._average))
        return [generator_loss, discriminator_loss, _accuracy(logits)]


def _cross_entropy(logits: tf.Tensor) -> tf.Tensor:
    """Binary cross-entropy, from the log-odds given to the wanted answer."""
    return tf.reduce_mean(tf.nn.softplus(-logits))


def _accuracy(logits: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.cast(logits > 0, tf.float32))

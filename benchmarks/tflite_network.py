"""Writes an int8 MobileNetV2 with random weights to a folder, as TFLite and as TOSA.

It is a program of its own, since TensorFlow's threads and memory would disturb a timing.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
import tosa_converter_for_tflite as tosa

_SHAPE = (1, 224, 224, 3)


def main(folder: Path) -> None:
    tf.keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    coarse = rng.uniform(-1, 1, (8, 14, 14, 3)).repeat(16, 1).repeat(16, 2)
    images = (0.7 * coarse + rng.uniform(-0.3, 0.3, coarse.shape)).astype(np.float32)
    network = tf.keras.applications.MobileNetV2(
        input_tensor=tf.keras.Input(batch_shape=_SHAPE), weights=None, classifier_activation=None
    )
    for norm in network.layers:
        if isinstance(norm, tf.keras.layers.BatchNormalization):
            norm.momentum = 0
            # Without a shift, a deep random network magnifies roundings until they are all noise.
            norm.beta.assign(rng.normal(1, 0.5, norm.beta.shape))
    network(images[:1], training=True)

    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[np.newaxis]] for image in images)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    (folder / "model.tflite").write_bytes(converter.convert())
    np.save(folder / "images.npy", (127 * images[:3, np.newaxis]).astype(np.int8))
    tosa.tflite_flatbuffer_to_tosa_mlir(str(folder / "model.tflite"), str(folder / "model.mlirbc"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

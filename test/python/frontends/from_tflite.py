"""Writes the `tflite_*` files beside it: a small network from TFLite's TOSA converter, unedited.

Each `.npz` holds an input, and the result of TOSA's reference model. It needs TensorFlow,
tosa-converter-for-tflite, and on PATH mlir-opt and the programs of tosa-tools.
"""

import shlex
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
import tosa_converter_for_tflite as tosa
from tensorflow.keras import layers


def build(batch):
    tf.keras.utils.set_random_seed(1)
    conv = partial(layers.Conv2D, padding="same", bias_initializer="random_normal")
    image = layers.Input((8, 8, 3), batch)
    x = conv(8, 3, activation="relu6")(image)
    low = layers.DepthwiseConv2D(3, 2, "same", depth_multiplier=2, activation="hard_swish")(x)
    x = x + conv(8, 1, activation="tanh")(layers.UpSampling2D(interpolation="bilinear")(low))
    x = layers.AveragePooling2D(3, 2, "same")(layers.Concatenate()([x, conv(8, 3)(x)]))
    x = layers.Dense(12, "softmax", kernel_initializer="he_normal")(layers.Flatten()(x))
    return tf.keras.Model(image, x)


def main(folder):
    rng = np.random.default_rng(1)
    converter = tf.lite.TFLiteConverter.from_keras_model(build(2))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: [[rng.normal(size=(2, 8, 8, 3)).astype("f")]]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    (folder / "a.tflite").write_bytes(converter.convert())
    path = Path(__file__).with_name("tflite_vision.mlirbc").resolve()
    tosa.tflite_flatbuffer_to_tosa_mlir(str(folder / "a.tflite"), str(path))

    x = rng.integers(-128, 128, (2, 8, 8, 3), np.int8)
    np.save(folder / "x.npy", x)
    for command in (
        f"mlir-opt {shlex.quote(str(path))} --mlir-print-op-generic -o a.mlir",
        "tosa-translate --serialize a.mlir -o a.tosa",
        """tosa_reference_model --tosa_file a.tosa --flatbuffer_dir . --output_dir .
        --ifm_name TosaInput_0 --ifm_file x.npy --ofm_name TosaOutput_0 --ofm_file y.npy""",
    ):
        subprocess.run(shlex.split(command), cwd=folder, check=True)
    np.savez(path.with_suffix(".npz"), x=x, y=np.load(folder / "y.npy").astype(np.int8), step=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))

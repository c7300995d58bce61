"""Quantizes the float ResNet-18 with qops, and compares that with ONNX Runtime's quantizer.

Both calibrate by min-max on the same photos, and are measured on others against the float logits.
"""

import argparse
import sys

import model
import numpy as np
import photos
from classify import Classifier, logits, onnx_runtime

import qops

#: How far our error may exceed ONNX Runtime's.
_ALLOWED_RATIO = 1.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="host", help="the qops target (default: host)")
    parser.add_argument("--report", action="store_true", help="print each layer's error")
    options = parser.parse_args()

    quantized = qops.quantize(
        qops.import_onnx(model.float_model()),
        calibration=photos.calibration_batches(),
        report=options.report,
        target=options.target,
    )
    tests = [photos.load_bundled(name) for name in photos.TEST_PHOTOS]

    def run(classifier: Classifier) -> photos.Batch:
        return np.stack([logits(classifier, batch) for batch in tests])

    wanted = run(onnx_runtime(model.float_model(), 1, exact=True))
    ours = run(qops.compile(quantized, target=options.target))
    theirs = run(onnx_runtime(model.quantized_model(), 1, exact=True))

    def rms_errors(rows: int | slice) -> list[float]:
        return [float(np.sqrt(np.mean((got - wanted)[rows] ** 2))) for got in (ours, theirs)]

    print(f"{'RMS error of logits':22}{'qops':>8}{'ONNX Runtime':>14}")
    for row, name in enumerate(photos.TEST_PHOTOS):
        print("{:22}{:8.4f}{:14.4f}".format(name, *rms_errors(row)))
    our_error, their_error = rms_errors(slice(None))
    print(f"{'all':22}{our_error:8.4f}{their_error:14.4f}   ratio {our_error / their_error:.3f}")
    if our_error > _ALLOWED_RATIO * their_error:
        sys.exit(f"error: the ratio is above {_ALLOWED_RATIO}")


if __name__ == "__main__":
    try:
        main()
    except (qops.Error, OSError) as error:
        sys.exit(f"error: {error}")

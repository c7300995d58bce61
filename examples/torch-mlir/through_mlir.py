"""Takes a PyTorch ResNet-18 through PT2E and torch-mlir, and classifies photos with it."""

import argparse
import sys
import timeit
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "resnet18"))

import model
import photos
import pt2e

import qops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialect", choices=pt2e.DIALECTS, default=pt2e.DIALECTS[0])
    parser.add_argument("--save", type=Path, metavar="FILE", help="keeps what torch-mlir wrote")
    parser.add_argument("--threads", type=int, default=1, help="(default: 1)")
    parser.add_argument("--target", default="host", help="the qops target (default: host)")
    options = parser.parse_args()

    print("Quantizing and exporting", flush=True)
    program = pt2e.quantize_resnet(photos.calibration_batches(), options.dialect != "tosa")
    text = pt2e.to_mlir(program, options.dialect)
    if options.save:
        options.save.write_text(text)
    classify = qops.compile(text, target=options.target, threads=options.threads)

    names, agree = model.class_names(), True
    print(f"\n{'photo':22}{'qops':20}PyTorch")
    for photo in photos.TEST_PHOTOS:
        batch = photos.load_bundled(photo)
        ours, theirs = classify(batch).argmax(), pt2e.run_in_pytorch(program, batch).argmax()
        print(f"{photo:22}{names[ours]:20}{names[theirs]}")
        agree &= bool(ours == theirs)
    seconds = min(timeit.repeat(lambda: classify(batch), number=1, repeat=20))
    print(f"\n{1000 * seconds:.2f} ms for a photo, with --threads {options.threads}")
    if not agree:
        sys.exit("error: the top classes differ")


if __name__ == "__main__":
    try:
        main()
    except (qops.Error, OSError) as error:
        sys.exit(f"error: {error}")

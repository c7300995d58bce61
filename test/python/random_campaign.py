"""Compares many random graphs with the reference, and shrinks each failure to a lit test.

Run it again on the same folder to resume.
"""

import argparse
import json
import multiprocessing
import os
import random
import signal
import sys
from collections import Counter
from pathlib import Path

from random_shrinking import PATIENCE, shrink
from random_trials import draw_trials


def read_records(log):
    lines = log.read_text().splitlines() if log.exists() else []
    return {record["seed"]: record for record in map(json.loads, lines)}


def append_record(log, **record):
    with log.open("a") as file:
        print(json.dumps(record), file=file)


def run_until_failure(seeds, compiled_share, log):
    """Records each seed that passes. A failure ends the process, as a crash does."""
    for seed in seeds:
        signal.alarm(PATIENCE)
        trials, _ = draw_trials(seed, compiles=random.Random(f"{seed}").random() < compiled_share)
        for trial in trials:
            trial.check()
        features = set().union(*(trial.list_features() for trial in trials))
        append_record(log, seed=seed, failed=False, features=sorted(features))


def report(seed, folder):
    failure = shrink(seed)
    if failure is None:
        print(f"seed {seed} fails while it is drawn, or only now and then", flush=True)
        return
    path = folder / f"seed-{seed}.mlir"
    path.write_text(failure.lit_test)
    print(f"{path}: {failure.message}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the log and the lit tests")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000, help="the number of graphs")
    parser.add_argument("--compiled", type=float, default=1, help="the share that is also compiled")
    parser.add_argument("--no-shrink", action="store_true", help="only record the failures")
    options = parser.parse_args()
    os.environ["QOPS_CACHE_DIR"] = "off"
    options.folder.mkdir(parents=True, exist_ok=True)
    log = options.folder / "log.jsonl"
    seeds = range(options.first, options.first + options.count)

    def list_pending():
        done = read_records(log)
        return [seed for seed in seeds if seed not in done]

    while pending := list_pending():
        worker = multiprocessing.get_context("fork").Process(
            target=run_until_failure, args=(pending, options.compiled, log)
        )
        worker.start()
        worker.join()
        for seed in list_pending()[:1]:
            print(f"seed {seed} fails, with exit code {worker.exitcode}", flush=True)
            if not options.no_shrink:
                report(seed, options.folder)
            append_record(log, seed=seed, failed=True, features=[])

    records = [record for seed, record in read_records(log).items() if seed in seeds]
    counts = Counter(feature for record in records for feature in record["features"])
    for feature, count in sorted(counts.items()):
        print(f"{count:7} {feature}")
    failed = [record["seed"] for record in records if record["failed"]]
    print(f"{len(records)} graphs, {len(failed)} failed", *failed)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()

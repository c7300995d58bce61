"""The timings as Markdown, and their geometric means."""

import math
import statistics
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from .plan import TORCH

Rows = Mapping[str, Mapping[str, Any]]
PEERS = ("cuDNN", "cuBLASLt")
VARIANTS = ("qops", "tuned", "sm_90a", "tuned sm_90a")


def summarize(rows: Rows) -> dict[str, dict[str, Any]]:
    """For each group: the mean and the worst of its ratios, and how many layers have one."""
    groups: dict[str, list[float | None]] = {}
    for name, row in rows.items():
        groups.setdefault(name.partition("/")[0], []).append(row.get("ratio"))
        if "sm_90a_ratio" in row:
            groups.setdefault(f"{name.partition('/')[0]} on sm_90a", []).append(row["sm_90a_ratio"])
    return {
        group: {
            "geometric_mean": statistics.geometric_mean(known) if known else None,
            "worst": min(known, default=None),
            "compared": len(known),
            "layers": len(ratios),
        }
        for group, ratios in groups.items()
        for known in [[ratio for ratio in ratios if ratio]]
    }


def _describe_peer(row: Mapping[str, Any], name: str) -> str:
    if name not in row["peers"]:
        return "does not apply"
    if name not in row["seconds"]:
        return "NONE, see the notes"
    return f"{row['seconds'][name] * 1e6:.1f} ({row['peers'][name]['best']})"


def _describe_time(row: Mapping[str, Any], name: str) -> str:
    return f"{row['seconds'][name] * 1e6:.1f}" if name in row["seconds"] else "none"


HEADER = (
    "| layer | qops, us | rate | cuDNN, us | cuBLASLt, us | ratio | timed by | sm_90a, us |\n"
    "|---|---|---|---|---|---|---|---|"
)


def format_row(name: str, row: Mapping[str, Any]) -> str:
    if row.get("fault"):
        return f"| {name} | FAILED: {' '.join(row['fault'].split())} | | | | | | |"
    if "bytes_per_second" in row:
        rate = f"{row['bytes_per_second'] / 1e9:.0f} GB/s"
        rate += f" (copy: {row['copy_bytes_per_second'] / 1e9:.0f})"
    else:
        rate = f"{row['operations_per_second'] / 1e12:.1f} TOPS"
    cells = [name, f"{row['seconds']['qops'] * 1e6:.1f}", rate]
    cells += [_describe_peer(row, peer) for peer in PEERS]
    cells += [f"{row['ratio']:.2f}" if row["ratio"] else "none", row["method"].split()[0]]
    cells.append(_describe_time(row, "sm_90a"))
    return f"| {' | '.join(cells)} |"


def format_summary(rows: Rows, device: str) -> str:
    notes: Counter[str] = Counter()
    for row in rows.values():
        for name, peer in row.get("peers", {}).items():
            version = f" {peer['version']}" if "version" in peer else ""
            notes.update({f"{name}{version}: {' '.join(n.split())}" for n in peer["notes"]})
        if row.get("method", "graph") != "graph":
            notes[f"timed by {row['method']}"] += 1
    lines = [f"- {note} [{count} of {len(rows)} layers]" for note, count in sorted(notes.items())]
    lines += ["", f"On {device}, against the faster peer or the copy; above 1, qops is faster:", ""]
    for group, summary in summarize(rows).items():
        compared = f"{summary['compared']} of {summary['layers']} layers compared"
        if summary["compared"]:
            figures = (
                f"geometric mean {summary['geometric_mean']:.2f}, worst {summary['worst']:.2f}"
            )
        else:
            figures = "no ratio"
        lines.append(f"- {group}: {figures} ({compared})")
    return "\n".join(lines)


MODELS_HEADER = (
    "| model | PyTorch's fp16, us | qops, us (ratio) | tuned | sm_90a | tuned sm_90a |\n"
    "|---|---|---|---|---|---|"
)


def format_model(name: str, row: Mapping[str, Any]) -> str:
    if row.get("fault"):
        return f"| {name} | FAILED: {' '.join(row['fault'].split())} | | | | |"
    seconds, cells = row["seconds"], [name, _describe_time(row, TORCH)]
    for variant in VARIANTS:
        has_ratio = variant in seconds and TORCH in seconds
        ratio = f" ({seconds[TORCH] / seconds[variant]:.2f})" if has_ratio else ""
        cells.append(_describe_time(row, variant) + ratio)
    return f"| {' | '.join(cells)} |"


def describe_time(deadline: float) -> str:
    if math.isinf(deadline):
        return "with no limit"
    return f"in at most {max(deadline - time.monotonic(), 0):.0f} s"


def _name_some(names: list[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def format_ending(results: Mapping[str, Any]) -> str:
    """The notes, what was not done, and a tally."""
    notes = Counter(note for row in results["models"].values() for note in row.get("notes", []))
    lines = [f"- {' '.join(note.split())} [{count} models]" for note, count in notes.items()]
    if results["timings"]:
        lines += [format_summary(results["timings"], results["device"]["name"]), ""]
    for reason in dict.fromkeys(results["left_out"].values()):
        names = [name for name, own in results["left_out"].items() if own == reason]
        lines.append(f"left out, as {reason}: {_name_some(names)}")
    if unfinished := results["unfinished"]:
        lines.append(f"OUT OF TIME: {_name_some(unfinished)}; see --budget and --only")

    faults = results["faults"]
    failed, skipped = sum(map(bool, faults.values())), len(results["skipped"])
    tally = f"checks: {len(faults) - failed} passed, {failed} failed, {skipped} skipped"
    if rows := [*results["models"].values(), *results["timings"].values()]:
        untimed = sum(bool(row.get("fault")) for row in rows)
        tally += f"; timings: {len(rows) - untimed} made, {untimed} failed"
    return "\n".join([*lines, tally])

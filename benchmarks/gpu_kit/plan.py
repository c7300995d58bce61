"""The names of what a kit can do, and how it shares its time among them."""

import fnmatch
import time
from collections.abc import Mapping, Sequence

from .cases import Kit
from .networks import NETWORKS, Decoder
from .rules import RULES

#: What a name can start with, in this order.
TUNED, HOPPER, MODELS, RULES_FOLDER = "tuned/", "sm_90a/", "models/", "rules/"
TORCH = "PyTorch"


def get_base(name: str) -> str:
    """The case that `name` is a variant of, or `name` itself."""
    return name.removeprefix(TUNED).removeprefix(HOPPER)


def get_variant(name: str) -> str:
    """Such as "tuned sm_90a"; "qops" for a case that is no variant."""
    return name.removesuffix(get_base(name)).replace("/", " ").strip() or "qops"


def is_model(name: str) -> bool:
    return get_base(name).startswith(MODELS)


def needs_qops(name: str) -> bool:
    return is_model(name) or name.startswith(RULES_FOLDER)


def list_names(kit: Kit) -> list[str]:
    """The long ones come first, so that they start first."""
    # Blocked weights have neither a choice of schedules nor a kernel for wgmma.
    variants = [
        f"{prefix}{MODELS}{name}"
        for name, network in NETWORKS.items()
        if not isinstance(network, Decoder)
        for prefix in (HOPPER, TUNED, TUNED + HOPPER)
    ]
    models = [MODELS + name for name in NETWORKS]
    return [*models, *variants, *(RULES_FOLDER + name for name in RULES), *kit.cases]


def select(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """Those that match, and what the variants of models among them start from."""
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            raise ValueError(f"no case matches '{pattern}'; --list names them")
    wanted = {name for pattern in patterns for name in fnmatch.filter(names, pattern)}
    for name in list(filter(is_model, wanted)):
        wanted |= {get_base(name), name.removeprefix(TUNED)}
    return [name for name in names if name in wanted]


class Budget:
    """Gives each stage its share of the time that is left, so what one saves goes to the rest."""

    def __init__(self, seconds: float, shares: Mapping[str, float]) -> None:
        self._end = time.monotonic() + seconds
        self._shares = dict(shares)

    def begin(self, stage: str) -> float:
        """When it must end, by `time.monotonic`."""
        now, total = time.monotonic(), sum(self._shares.values())
        share = self._shares.pop(stage, 0)
        return now + (self._end - now) * share / total if share else now

"""Tables, and the links between pages."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_CODE = re.compile(r"^ *```.*?^ *```", re.M | re.S)


def make_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [heading, *rows]]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def find_anchors(text: str) -> set[str]:
    headings = re.findall(r"^#+ (.*)", _CODE.sub("", text), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolve_links(text: str, page: Path, anchors: Mapping[Path, set[str]]) -> str:
    """Adds the page to each `[text](#heading)` whose heading is on another.

    So the sources name no page, and pages can move without a rebuild.
    """

    def resolve(link: re.Match[str]) -> str:
        if link[1] in anchors[page]:
            return link[0]
        homes = [home for home, found in anchors.items() if link[1] in found]
        if len(homes) != 1:
            sys.exit(f"{page.name}: {len(homes)} pages have the heading #{link[1]}, expected 1")
        return f"]({os.path.relpath(homes[0], page.parent)}#{link[1]})"

    return re.sub(r"\]\(#([\w-]+)\)", resolve, text)

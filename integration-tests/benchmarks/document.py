"""Keeps the tables of docs/benchmarks.md."""

import re
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def write_table(name: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Replaces what lies between the page's two marks of this name."""
    lines = [header, ["---"] * len(header), *rows]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    page = ROOT / "docs/benchmarks.md"
    between = re.compile(f"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end of {name} -->)")
    page.write_text(between.sub(lambda _: table, page.read_text()))
    print(table)

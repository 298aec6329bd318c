"""Rewrites the tables at the foot of compatibility.md from minigrad's list of known differences."""

from pathlib import Path

from minigrad.known_differences import BY_KIND

PAGE = Path(__file__).with_name("compatibility.md")
HEADER = "| PyTorch | minigrad | why |\n| --- | --- | --- |\n"


def rewritten() -> str:
    above, heading, below = PAGE.read_text("utf-8").partition("\n## Known differences\n")
    page = above + heading + below.partition("\n### ")[0]
    for kind, entries in BY_KIND.items():
        rows = "".join("| {pytorch} | {engine} | {why} |\n".format_map(entry) for entry in entries)
        page += f"\n### {kind}\n\n{HEADER}{rows}"
    return page


if __name__ == "__main__":
    PAGE.write_text(rewritten(), "utf-8")

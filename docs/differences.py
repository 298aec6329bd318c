"""Rewrites the table at the foot of compatibility.md from minigrad's list of known differences."""

from pathlib import Path

from minigrad.known_differences import DIFFERENCES

PAGE = Path(__file__).with_name("compatibility.md")
HEADER = "| PyTorch | minigrad | why |\n| --- | --- | --- |\n"


def rewritten() -> str:
    rows = "".join("| {pytorch} | {engine} | {why} |\n".format_map(entry) for entry in DIFFERENCES)
    return PAGE.read_text("utf-8").partition(HEADER)[0] + HEADER + rows


if __name__ == "__main__":
    PAGE.write_text(rewritten(), "utf-8")

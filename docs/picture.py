#!/usr/bin/env python3
"""Draw the README's animation: run `albscope --demo --act` in tmux, press keys, and save the screens as SVG.

cargo build && docs/picture.py
docs/picture.py --size 80x24 --theme light --output rules.svg Enter 3    # one screen, after these keys
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FONTS = "'DejaVu Sans Mono', Menlo, Consolas, monospace"
WIDTH, HEIGHT, BASELINE, MARGIN = 9, 20, 15, 14

# Fonts leave gaps between box characters, so they are drawn: paths from a cell's top left corner.
STROKES = {
    "─": "m0 10h9",
    "│": "m4.5 0v20",
    "╭": "m4.5 20v-5.5q0-4.5 4.5-4.5",
    "╮": "m4.5 20v-5.5q0-4.5-4.5-4.5",
    "╰": "m4.5 0v5.5q0 4.5 4.5 4.5",
    "╯": "m4.5 0v5.5q0 4.5-4.5 4.5",
    "▌": "m.5 0v20m1-20v20m1-20v20",
}


@dataclass(frozen=True)
class Step:
    """One screen: the keys that lead to it, as tmux names them, and a pattern that shows it has arrived."""

    keys: list[str]
    shows: str = ""
    caption: str = ""


SECONDS_PER_STEP = 4
WALK_THROUGH = [
    Step([], "", "The groups, worst first, each with its culprit and its next retry"),
    Step(["/checkout", "Enter"], "setting-conflict", "/checkout: the field, both sides of the conflict, and who changed it"),
    Step(["F"], "Cancel", "F previews the fix and its effect"),
    Step(["Tab", "Enter"], "✓ worked", "The outcome is the controller's own"),
    Step(["T"], "timeline", "T shows what happened, and when"),
    Step([":route thumbs.example.com", "Enter"], "CrashLoopBackOff", ":route follows a URL from the ALB to the pods"),
]


@dataclass(frozen=True)
class Pen:
    ink: str = "#ffffff"
    paper: str = "#000000"
    bold: bool = False

    def after(self, sgr: str) -> "Pen":
        """The pen after one SGR sequence, of the kinds that a true-colour theme causes."""
        pen, codes = self, (int(code or 0) for code in sgr.split(";"))
        for code in codes:
            if code in (38, 48):
                next(codes)
                colour = "#" + bytes(next(codes) for _ in range(3)).hex()
                pen = replace(pen, ink=colour) if code == 38 else replace(pen, paper=colour)
            elif code in (1, 22):
                pen = replace(pen, bold=code == 1)
            elif code == 0:
                pen = Pen()
        return pen


Row = list[tuple[str, Pen]]


def capture(command: list[str], size: str, steps: list[Step]) -> Iterator[str]:
    """Each step's screen, with its SGR sequences."""
    columns, lines = size.split("x")
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "COLORTERM": "truecolor", "NO_COLOR": "", "XDG_STATE_HOME": folder}
        environment["XDG_CONFIG_HOME"] = folder

        def tmux(*arguments: str) -> str:
            own = ["tmux", "-u", "-f", os.devnull, "-S", f"{folder}/socket"]
            return subprocess.check_output([*own, *arguments], env=environment, encoding="utf-8")

        def wait_for(pattern: str) -> None:
            deadline = time.monotonic() + 60
            while not re.search(pattern, tmux("capture-pane", "-p")):
                if time.monotonic() > deadline:
                    sys.exit(f"the demo never showed {pattern}")
                time.sleep(0.1)

        tmux("new-session", "-d", "-x", columns, "-y", lines, *command)
        try:
            # The data's age shows once all of AWS has been read.
            wait_for(r"\ds old")
            for step in steps:
                for key in step.keys:
                    tmux("send-keys", key)
                    time.sleep(0.2)
                wait_for(step.shows)
                time.sleep(0.3)
                yield tmux("capture-pane", "-p", "-e", "-N")
        finally:
            tmux("kill-server")


def rows(screen: str) -> Iterator[Row]:
    pen = Pen()
    for line in screen.splitlines():
        row: Row = []
        for sgr, character in re.findall(r"\x1b\[([0-9;]*)m|(.)", line):
            if character:
                row.append((character, pen))
            else:
                pen = pen.after(sgr)
        yield row


def shapes(row: Row, y: int, background: str) -> Iterator[str]:
    cells = [(column * WIDTH, character, pen) for column, (character, pen) in enumerate(row)]
    for paper, group in groupby(cells, lambda cell: cell[2].paper):
        run = list(group)
        if paper != background:
            yield f'<rect x="{run[0][0]}" y="{y}" width="{len(run) * WIDTH}" height="{HEIGHT}" fill="{paper}"/>'
    for pen, group in groupby(cells, lambda cell: cell[2]):
        run = list(group)
        if path := "".join(f"M{x} {y}{STROKES[c]}" for x, c, _ in run if c in STROKES):
            yield f'<path d="{path}" fill="none" stroke="{pen.ink}"/>'
        # Each word is placed on its own, so the grid holds in any font.
        text = "".join(" " if c in STROKES else c for _, c, _ in run)
        words = [
            f'<tspan x="{run[word.start()][0]}">{escape(word[0])}</tspan>' for word in re.finditer(r"[!-~]{1,12}|\S", text)
        ]
        if words:
            weight = ' font-weight="bold"' if pen.bold else ""
            yield f'<text y="{y + BASELINE}" fill="{pen.ink}"{weight}>{"".join(words)}</text>'


def svg(grids: list[list[Row]], captions: list[str]) -> str:
    """The screens in turn. A viewer that does not animate shows the first."""
    first, count = grids[0], len(grids)
    background, ink = first[1][0][1].paper, next(pen.ink for c, pen in first[0] if c == "d")  # of "demo"
    width, height = max(map(len, first)) * WIDTH + 2 * MARGIN, (len(first) + 2 * any(captions)) * HEIGHT + 2 * MARGIN

    def frame(index: int) -> Iterator[str]:
        yield f'<g display="{"none" if index else "inline"}">'
        values = ";".join("inline" if turn == index else "none" for turn in range(count))
        yield f'<animate attributeName="display" values="{values}" dur="{count * SECONDS_PER_STEP}s" repeatCount="indefinite"/>'
        yield from (shape for line, row in enumerate(grids[index]) for shape in shapes(row, line * HEIGHT, background))
        if caption := captions[index]:
            place = f'x="{WIDTH}" y="{(len(first) + 1) * HEIGHT + BASELINE}"'
            yield f'<text {place} fill="{ink}" font-weight="bold">{index + 1}/{count} · {escape(caption)}</text>'
        yield "</g>"

    body = "\n".join(part for index in range(count) for part in frame(index))
    return f"""<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">
<title>The albscope console on the demo cluster</title>
<rect width="{width}" height="{height}" rx="10" fill="{background}"/>
<g transform="translate({MARGIN} {MARGIN})" font-family="{FONTS}" font-size="15">
{body}
</g>
</svg>
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/debug/albscope")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/console.svg")
    parser.add_argument("--size", default="124x32", metavar="COLUMNSxLINES")
    parser.add_argument("--theme", default="dark")
    parser.add_argument("keys", nargs="*", help="keys to press, as tmux names them, in place of the walk-through")
    options = parser.parse_args()
    if not options.binary.exists():
        sys.exit(f"{options.binary} does not exist: run `cargo build` first")
    steps = [Step(options.keys)] if options.keys else WALK_THROUGH
    screens = capture([str(options.binary), "--demo", "--act", "--theme", options.theme], options.size, steps)
    picture = svg([list(rows(screen)) for screen in screens], [step.caption for step in steps])
    options.output.write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()

"""Draw what `run.py --save FILE` measured at 1,000 agents: `chart.py FILE > speed.svg`."""

import json
import sys
from pathlib import Path

NAMES = {"floor": "bare aiohttp loop", "ours": "ray-agents"}
COLOURS = {"floor": "#9aa3af", "ours": "#1f5fc4"}
LEFT, LONGEST, LINE = 190, 400, 24  # pixels


def chart(rows):
    rows = [r for r in rows if r["agents"] == 1000 and not r["contender"].startswith("ours:")]
    rows.sort(key=lambda row: row["wall_s"])
    size = f'width="650" height="{LINE * len(rows) + 56}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    yield f'<rect {size} fill="#fff"/>'
    yield '<text x="16" y="26" font-weight="bold">Seconds for 1,000 agents of ten steps, on two cores</text>'
    for n, row in enumerate(rows):
        key, y, width = row["contender"], 44 + LINE * n, LONGEST * row["wall_s"] / rows[-1]["wall_s"]
        name = NAMES.get(key, key.replace(":best", ", at its best"))
        colour = COLOURS.get(key, "#e0b978" if ":" in key else "#b8801f")
        yield f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{name}</text>'
        yield f'<rect x="{LEFT}" y="{y}" width="{width:.0f}" height="17" fill="{colour}"/>'
        yield f'<text x="{LEFT + width + 6:.0f}" y="{y + 13}">{row["wall_s"]:.1f}</text>'
    yield "</svg>"


if __name__ == "__main__":
    print(*chart(json.loads(Path(sys.argv[1]).read_text())), sep="\n")

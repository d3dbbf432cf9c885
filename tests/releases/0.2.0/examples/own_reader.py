"""Read a format of your own: subtitles, cited by the time at which they are spoken."""

import re
import tempfile
from pathlib import Path

from ray_agents import Block, Document, UsageError, ask, register_reader
from ray_agents.testing import ScriptedModel

CUE = re.compile(r"(\d\d):(\d\d):(\d\d),\d+ --> .*\n((?:.+\n?)+)")
SUBTITLES = """1
00:00:04,000 --> 00:00:07,500
Welcome to Port Ness.

2
00:01:12,000 --> 00:01:16,000
The lighthouse was first lit
in 1862.
"""


class Subtitles:
    suffixes = (".srt",)

    def read(self, file, name):
        cues = CUE.findall(file.read().decode("utf-8-sig").replace("\r\n", "\n"))
        if not cues:
            raise UsageError(f"{name} holds no subtitles.")
        yield Document(
            [
                Block(" ".join(words.split()), place=f"{h}:{m}:{s}", fragment=f"t={h}:{m}:{s}")
                for h, m, s, words in cues
            ]
        )


register_reader(Subtitles())

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "tour.srt").write_text(SUBTITLES)
    model = ScriptedModel(["It was first lit in 1862 [1]."])  # or any model's name
    result = ask("When was the lighthouse lit?", docs=folder, effort="fast", model=model, inline=True)

for citation in result.citations:
    print(f"{result.answer}\n{citation.label}: {citation.quote}\n{citation.url}")

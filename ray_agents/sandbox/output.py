"""What a script prints."""

from ray_agents.sandbox import SandboxLimits


class Output:
    """Keeps the start and the end of what is printed."""

    def __init__(self, limits: SandboxLimits) -> None:
        self._limits = limits
        self._head = self._tail = ""
        self._size = 0

    @property
    def flooded(self) -> bool:
        return self._size > self._limits.printed

    def write(self, text: str) -> None:
        tail_size = self._limits.shown // 5
        room = self._limits.shown - tail_size - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-tail_size:]
        self._size += len(text)

    def text(self) -> str:
        cut = self._size - len(self._head) - len(self._tail)
        return self._head + (f"\n(… {cut:,} characters cut …)\n" if cut else "") + self._tail

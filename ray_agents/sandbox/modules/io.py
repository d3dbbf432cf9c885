"""`io`, as far as `StringIO`."""

from typing import Any


class StringIO:
    def __init__(self, initial_value: str | None = "", newline: str | None = "\n") -> None:
        self._newline = newline
        self._parts = [self._translated(initial_value or "")]  # joined when read, so that appending is cheap
        self._size = len(self._parts[0])
        self._at = 0
        self.closed = False

    def _translated(self, text: str) -> str:
        return text.replace("\r\n", "\n").replace("\r", "\n") if self._newline is None else text

    def getvalue(self) -> str:
        if len(self._parts) > 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0]

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"string argument expected, got {type(text).__name__!r}")
        new = self._translated(text)
        if self._at >= self._size:
            self._parts.append("\0" * (self._at - self._size) + new)
        else:
            old = self.getvalue()
            self._parts = [old[: self._at] + new + old[self._at + len(new) :]]
        self._at += len(new)
        self._size = max(self._size, self._at)
        return len(text)

    def writelines(self, lines: list[str]) -> None:
        for line in lines:
            self.write(line)

    def read(self, size: int | None = -1) -> str:
        text = self.getvalue()[self._at : None if size is None or size < 0 else self._at + size]
        self._at += len(text)
        return text

    def readline(self) -> str:
        end = self.getvalue().find("\n", self._at)
        return self.read(-1 if end < 0 else end + 1 - self._at)

    def readlines(self) -> list[str]:
        lines = self.read().split("\n")
        return [line + "\n" for line in lines[:-1]] + [line for line in lines[-1:] if line]

    def seek(self, position: int, whence: int = 0) -> int:
        self._at = position + (0, self._at, self._size)[whence]
        return self._at

    def tell(self) -> int:
        return self._at

    def truncate(self, size: int | None = None) -> int:
        self._parts = [self.getvalue()[: self._at if size is None else size]]
        self._size = len(self._parts[0])
        return self._size

    def flush(self) -> None:
        pass

    def close(self) -> None:
        self.closed = True

    def __iter__(self) -> "StringIO":
        return self

    def __next__(self) -> str:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> "StringIO":
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()

"""Findings that are one, and the disputes among them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ray_agents.core.evidence import Finding

T = TypeVar("T", bound=Hashable)

MOST_VERSIONS = 12  # of one statement or row; more than that is a list, not a disagreement


@dataclass(eq=False)
class Group:
    finding: Finding  # that stands for them all
    places: list[int] = field(default_factory=list)  # in the input


Disputes = list[tuple[list[Group], str]]  # the sides, and what they differ about


class DisjointSets(Generic[T]):
    def __init__(self) -> None:
        self._parents: dict[T, T] = {}

    def root(self, item: T) -> T:
        while (parent := self._parents.get(item, item)) != item:
            self._parents[item] = item = self._parents.get(parent, parent)
        return item

    def join(self, a: T, b: T) -> None:
        self._parents[self.root(b)] = self.root(a)

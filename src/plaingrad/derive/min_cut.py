"""A minimum cut, by Dinic's algorithm. Importing SciPy for one would cost more than a compile."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable

SOURCE, SINK = "source", "sink"
UNCUTTABLE = 2**200
Graph = dict[Hashable, dict[Hashable, int]]


def source_side(edges: Iterable[tuple[Hashable, Hashable, int]]) -> set[Hashable]:
    """Of the cheapest cuts, the one nearest to the source."""
    room: Graph = defaultdict(dict)
    for start, end, capacity in edges:
        room[start][end] = room[start].get(end, 0) + capacity
        room[end].setdefault(start, 0)
    while SINK in (levels := _levels(room)):
        _saturate(room, levels)
    return set(levels)


def _levels(room: Graph) -> dict[Hashable, int]:
    levels: dict[Hashable, int] = {SOURCE: 0}
    queue = deque(levels)
    while queue:
        start = queue.popleft()
        for end, capacity in room[start].items():
            if capacity and end not in levels:
                levels[end] = levels[start] + 1
                queue.append(end)
    return levels


def _saturate(room: Graph, levels: dict[Hashable, int]) -> None:
    ahead = {a: [b for b in room[a] if levels.get(b) == level + 1] for a, level in levels.items()}
    path: list[Hashable] = [SOURCE]
    while path:
        here = path[-1]
        if here == SINK:
            steps = list(itertools.pairwise(path))
            flow = min(room[a][b] for a, b in steps)
            for a, b in steps:
                room[a][b] -= flow
                room[b][a] += flow
            path = [SOURCE]
        elif not ahead[here]:
            path.pop()
            if path:
                ahead[path[-1]].pop()
        elif room[here][ahead[here][-1]]:
            path.append(ahead[here][-1])
        else:
            ahead[here].pop()

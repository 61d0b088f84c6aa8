"""Coordinates for the pictures that `templates/pictures.html.j2` draws."""

from dataclasses import dataclass

from grader.results import Curves, Graph

PLOT = 56, 10, 400, 150  # left, top, width and height of a chart's plotting area
NODE = 150, 46  # the room for one node of a graph

Point = tuple[float, float]


@dataclass(frozen=True)
class Chart:
    low: float
    high: float
    yours: list[Point]
    theirs: list[Point]


@dataclass(frozen=True)
class Diagram:
    width: int
    height: int
    nodes: dict[str, Point]
    edges: list[tuple[Point, Point, float]]  # the last is how far to bend a repeated edge


def chart(curves: Curves) -> Chart:
    values = [value for value in (*curves.yours, *curves.theirs) if value is not None]
    low, high = min(values), max(values)
    left, top, width, height = PLOT

    def points(series: list[float | None]) -> list[Point]:
        return [
            (
                round(left + width * n / (len(series) - 1), 1),
                round(top + height * (high - value) / (high - low or 1), 1),
            )
            for n, value in enumerate(series)
            if value is not None
        ]

    return Chart(low, high, points(curves.yours), points(curves.theirs))


def diagram(graph: Graph) -> Diagram:
    """Rows from top to bottom, with each node below those that point to it."""
    edges = [(parent, child) for parent, children in graph for child in children]
    depths = dict.fromkeys([*(name for name, _ in graph), *(child for _, child in edges)], 0)
    for parent, child in edges * len(depths):
        depths[child] = max(depths[child], min(depths[parent] + 1, len(depths)))
    rows = [[n for n in depths if depths[n] == depth] for depth in sorted(set(depths.values()))]
    width = NODE[0] * max(map(len, rows), default=1)
    nodes = {
        name: (round(width * (column + 0.5) / len(row), 1), NODE[1] * (level + 0.5))
        for level, row in enumerate(rows)
        for column, name in enumerate(row)
    }
    arrows = [
        (nodes[a], nodes[b], 24.0 * edges[:n].count((a, b))) for n, (a, b) in enumerate(edges)
    ]
    return Diagram(width, NODE[1] * max(1, len(rows)), nodes, arrows)

"""Where things go, by Sugiyama's method: put them in rows, order each row for few crossings, and line them up.

No library does this here, since it must take boxes of different sizes and also run under Pyodide. docs/viz.md has more.
"""

from __future__ import annotations

import bisect
import collections
import graphlib
import itertools
import statistics
from dataclasses import dataclass, field

ACROSS, DOWN, MARGIN = 18, 20, 16  # the gaps
SLACK = 400  # the width that a balanced picture may take beyond the narrowest
EFFORT = 100_000  # how many stops the search for fewer crossings may sort in all


@dataclass(eq=False)
class Spot:
    """A rectangle. Once it is placed, `x` is its centre, and it lies midway between its row's `top` and `bottom`."""

    width: float
    height: float
    x: float = 0
    top: float = 0
    bottom: float = 0

    @property
    def y(self) -> float:
        """Its centre."""
        return (self.top + self.bottom) / 2


@dataclass(eq=False)
class _Stop:
    """A place in a row: for a spot, or for a line that only passes."""

    spot: Spot
    level: int  # its row, from the bottom
    is_passing: bool = False
    above: list[_Stop] = field(default_factory=list)
    below: list[_Stop] = field(default_factory=list)


Rows = list[list[_Stop]]  # from the bottom up


def arrange(spots: list[Spot], links: list[tuple[Spot, Spot]]) -> tuple[list[list[Spot]], float, float]:
    """Place `spots` so that each link leads down. Links into one spot keep their order, unless that makes crossings.

    Returns the straight stretches of each link between its ends, and the width and height of the whole.
    """
    lowest, last_stops = _linked(spots, links)
    rows = _untangled(lowest)
    width, height = _place_across(rows), _place_down(rows)
    routes: dict[_Stop, list[Spot]] = {}
    for stop in itertools.chain(*reversed(rows)):
        routes[stop] = _extended(routes[stop.above[0]], stop.spot) if stop.is_passing else []
    return [routes[stop] for stop in last_stops], width, height


def _linked(spots: list[Spot], links: list[tuple[Spot, Spot]]) -> tuple[list[_Stop], list[_Stop]]:
    """The lowest row, and the last stop of each link before its end. A spot lies right above its first use.

    The links from one spot share a line until they branch off, so a weight that a loop reuses takes one column.
    """
    uses: dict[Spot, list[Spot]] = {spot: [] for spot in spots}
    for upper, lower in links:
        uses[upper].append(lower)
    level: dict[Spot, int] = {}
    for spot in graphlib.TopologicalSorter(uses).static_order():
        level[spot] = max((level[lower] + 1 for lower in uses[spot]), default=0)
    lines, last_stops = {spot: [_Stop(spot, level[spot])] for spot in spots}, []
    for upper, lower in links:
        line, length = lines[upper], level[upper] - level[lower]
        while len(line) < length:
            line.append(_Stop(Spot(0, 0), line[-1].level - 1, is_passing=True))
            _join(line[-2], line[-1])
        _join(line[length - 1], lines[lower][0])
        last_stops.append(line[length - 1])
    return [lines[spot][0] for spot in spots if not uses[spot]], last_stops


def _join(upper: _Stop, lower: _Stop) -> None:
    upper.below.append(lower)
    lower.above.append(upper)


def _places(row: list[_Stop]) -> dict[_Stop, int]:
    return {stop: place for place, stop in enumerate(row)}


def _rows(lowest: list[_Stop]) -> Rows:
    """Each row is sorted by the mean place of what it leads to."""
    rows = [lowest]
    while row := list(dict.fromkeys(upper for stop in rows[-1] for upper in stop.above)):
        places = _places(rows[-1])
        rows.append(sorted(row, key=lambda stop: sum(places[each] for each in stop.below) / len(stop.below)))
    return rows


def _untangled(lowest: list[_Stop]) -> Rows:
    """Turn round the links into one stop after another, wherever that leaves fewer crossings."""
    rows = _rows(lowest)
    fewest, failures = _crossings(rows), 0
    forks = [stop for row in rows for stop in row if len(stop.above) > 1]
    for stop in itertools.islice(itertools.cycle(forks), EFFORT // sum(map(len, rows))):
        if not fewest or failures == len(forks):
            break
        stop.above.reverse()
        if (count := _crossings(turned := _rows(lowest))) < fewest:
            rows, fewest, failures = turned, count, 0
        else:
            stop.above.reverse()
            failures += 1
    return rows


def _crossings(rows: Rows) -> int:
    count = 0
    for lower, upper in itertools.pairwise(rows):
        places, ends = _places(upper), list[int]()
        for end in (end for stop in lower for end in sorted(places[each] for each in stop.above)):
            count += len(ends) - bisect.bisect(ends, end)
            bisect.insort(ends, end)
    return count


def _place_across(rows: Rows) -> float:
    """After Brandes and Köpf: line up the stops from each of four corners, and take the median. Returns the width."""
    tries = _from_corners(rows, is_short=False)
    widest_row = max(sum(stop.spot.width + ACROSS for stop in row) for row in rows)
    if min(width for width, _ in tries) > 2 * widest_row + SLACK:  # a long loop has become a staircase
        tries = _from_corners(rows, is_short=True)
    narrow = [xs for width, xs in tries if width <= min(width for width, _ in tries) + SLACK]
    xs = {stop: statistics.median(each[stop] for each in narrow) for stop in narrow[0]}
    left = min(x - stop.spot.width / 2 for stop, x in xs.items()) - MARGIN
    for stop, x in xs.items():
        stop.spot.x = x - left
    return max(stop.spot.x + stop.spot.width / 2 for stop in xs) + MARGIN


def _from_corners(rows: Rows, is_short: bool) -> list[tuple[float, dict[_Stop, float]]]:
    """For each corner, the width and each stop's distance from the middle."""
    tries = []
    for (ordered, side), sign in itertools.product([(rows, "below"), (rows[::-1], "above")], [1, -1]):
        mirrored = [row[::sign] for row in ordered]
        xs = _packed(mirrored, _columns(mirrored, side, is_short))
        width = max(x + stop.spot.width / 2 for stop, x in xs.items())
        tries.append((width, {stop: sign * (x - width / 2) for stop, x in xs.items()}))
    return tries


def _columns(rows: Rows, side: str, is_short: bool) -> dict[_Stop, _Stop]:
    """The first stop of each stop's column. A stop joins a middle neighbour's, unless two columns would then cross.

    Short columns end after two rows, unless they are lines.
    """
    column = {stop: stop for row in rows for stop in row}
    for previous, row in itertools.pairwise(rows):
        places = _places(previous)
        wishes, is_cut = [], is_short and min(previous[0].level, row[0].level) % 2 == 0
        for place, stop in enumerate(row):
            neighbours = sorted(getattr(stop, side), key=places.__getitem__)
            passing = [each for each in neighbours if stop.is_passing and each.is_passing]
            middle = [] if is_cut else neighbours[(len(neighbours) - 1) // 2 : len(neighbours) // 2 + 1]
            wishes += [(not passing, place, places[each]) for each in passing or middle]
        joined = [(-1, -1), (len(row), len(previous))]
        for _, place, other in sorted(wishes):  # long lines first, which keeps them straight
            index = bisect.bisect(joined, (place, other))
            before, after = joined[index - 1 : index + 1]
            if before[0] < place < after[0] and before[1] < other < after[1]:
                joined.insert(index, (place, other))
                column[row[place]] = column[previous[other]]
    return column


def _packed(rows: Rows, column: dict[_Stop, _Stop]) -> dict[_Stop, float]:
    """Each column as far left as it can be, and then as near as it can be to those on its right."""
    lefts: dict[_Stop, dict[_Stop, float]] = {first: {} for first in column.values()}
    rights: dict[_Stop, dict[_Stop, float]] = collections.defaultdict(dict)
    for row in rows:
        for one, other in itertools.pairwise(row):
            left, right = column[one], column[other]
            distance = max((one.spot.width + other.spot.width) / 2 + ACROSS, lefts[right].get(left, 0))
            lefts[right][left] = rights[left][right] = distance
    xs: dict[_Stop, float] = {}
    for first in graphlib.TopologicalSorter(lefts).static_order():
        xs[first] = max((xs[left] + distance for left, distance in lefts[first].items()), default=0)
    for first in reversed(xs):
        xs[first] = min((xs[right] - distance for right, distance in rights[first].items()), default=xs[first])
    edge = min(xs[first] - stop.spot.width / 2 for stop, first in column.items())
    return {stop: xs[first] - edge for stop, first in column.items()}


def _place_down(rows: Rows) -> float:
    """Rows are further apart where a line has far to go between them. Returns the height."""
    bottom = float(MARGIN - DOWN)
    for row in reversed(rows):
        reach = max((abs(stop.spot.x - upper.spot.x) for stop in row for upper in stop.above), default=0)
        top = bottom + min(max(reach / 10, DOWN), 3 * DOWN)
        bottom = top + max(stop.spot.height for stop in row)
        for stop in row:
            stop.spot.top, stop.spot.bottom = top, bottom
    return bottom + MARGIN


def _extended(route: list[Spot], spot: Spot) -> list[Spot]:
    if route and route[-1].x == spot.x:
        return [*route[:-1], Spot(0, 0, spot.x, route[-1].top, spot.bottom)]
    return [*route, spot]

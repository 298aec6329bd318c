"""The layout of a picture keeps things apart, in order, and narrow."""

import itertools
import random

import pytest

from minigrad.viz.layout import Spot, arrange


def laid_out(inputs):
    """`inputs` gives each spot's inputs by name. Returns the spots by name, and the width."""
    spots = {name: Spot(100, 40) for lower, uppers in inputs.items() for name in (*uppers, lower)}
    links = [(spots[upper], spots[lower]) for lower, uppers in inputs.items() for upper in uppers]
    return spots, arrange(list(spots.values()), links)[1]


@pytest.mark.parametrize("seed", range(30))
def test_nothing_overlaps_and_every_link_leads_down(seed):
    rng = random.Random(seed)
    spots = [Spot(rng.choice([0, 30, 100, 300]), rng.uniform(10, 90)) for _ in range(rng.randint(1, 40))]
    links = [
        (upper, rng.choice(spots[index + 1 : index + rng.choice([3, 40])]))
        for index, upper in enumerate(spots[:-1])
        for _ in range(rng.choice([1, 1, 2, 3]))
    ]
    routes, width, height = arrange(spots, links)
    for spot in spots:
        assert spot.width / 2 < spot.x < width - spot.width / 2
        assert 0 < spot.top <= spot.y - spot.height / 2 + 1e-9 and spot.bottom < height
    stretches = [stretch for route in routes for stretch in route]
    for one, other in [*itertools.combinations(spots, 2), *itertools.product(spots, stretches)]:
        is_beside = abs(one.x - other.x) > (one.width + other.width) / 2
        assert is_beside or one.bottom < other.top or other.bottom < one.top
    for (upper, lower), route in zip(links, routes):
        for one, other in itertools.pairwise([upper, *route, lower]):
            assert one.bottom < other.top
            assert not any(one.bottom < spot.y < other.top for spot in spots)  # so the curve between them is clear


@pytest.mark.parametrize(
    ("inputs", "order"),
    [
        ({"p": "ab", "q": "cd", "r": "pq"}, "abcd"),
        ({"p": "ba", "q": "dc", "r": "qp"}, "dcba"),
        ({"p": "ab", "q": "ac", "r": "pq"}, "bac"),
        ({"p": "ab", "q": "ca", "r": "pq"}, "bac"),
    ],
)
def test_operands_keep_their_order_unless_lines_would_cross(inputs, order):
    spots, _ = laid_out(inputs)
    assert "".join(sorted(order, key=lambda name: spots[name].x)) in (order, order[::-1] * (len(order) == 3))


def test_a_longer_loop_is_no_wider():
    def width(turns):
        inputs = {}
        for n in range(turns):
            inputs |= {("mul", n): ["w", ("x", n)], ("sub", n): [("mul", n), ("y", n)], n + 1: [n, ("sub", n)]}
        return laid_out(inputs)[1]

    assert width(60) == width(30) < 1000

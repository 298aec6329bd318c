"""`viz.plot` puts each number where its axes say."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import minigrad as torch
from minigrad import viz


def parts(plot, tag):
    return ElementTree.fromstring(plot._repr_svg_()).findall(f"{{*}}{tag}")


def read_off(plot):
    """The last series, as a reader gets it from the labels on the axes."""
    points = np.array(re.findall(r"[ML](\S+) ([\d.]+)", parts(plot, "path")[-1].get("d")), float)
    labels = [each for each in parts(plot, "text") if each.get("font-size") == "12"]
    result = []
    for column, (anchor, name, offset) in enumerate([("middle", "x", 0), ("end", "y", 4)]):
        first, *_, last = (each for each in labels if each.get("text-anchor") == anchor)
        start, end = (float(each.get(name)) - offset for each in (first, last))
        share, low, high = (points[:, column] - start) / (end - start), float(first.text), float(last.text)
        result.append(low * (high / low) ** share if plot.log and column else low + share * (high - low))
    return result


@pytest.mark.parametrize("seed", range(30))
def test_the_axes_give_the_numbers_back(seed):
    random = np.random.default_rng(seed)
    x, y = (10.0 ** random.integers(-8, 30) * (random.normal(size=9) + random.choice([0, 1000])) for _ in "xy")
    for read, given in zip(read_off(viz.plot(dots=y, x=x)), (x, y)):
        assert np.abs(read - given).max() < 0.005 * np.ptp(given)


@pytest.mark.parametrize("y", [[1.1, 0.3, 0.042], [1e9, 1, 1e-12], [0.99, 0.97, 0.96], [30, 7, 2]])
def test_a_logarithmic_axis(y):
    np.testing.assert_allclose(np.log(read_off(viz.plot(y, log=True))[1]), np.log(y), atol=np.ptp(np.log(y)) / 200)


def test_every_spelling_of_a_series_gives_one_plot():
    tensor = torch.tensor([1.0, 4.0, 2.0], requires_grad=True)
    spellings = [tensor, tensor[:, None], list(tensor * 1), [1, 4, 2], np.array([1, 4, 2]), iter([1, 4, 2])]
    assert len({viz.plot(each)._repr_svg_() for each in spellings}) == 1


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("y", [[5], [0, 0], [np.nan], [-1.7e308, 1.7e308], [1.7e308], [5e-324, 1], [1, 1 + 1e-15]])
def test_extreme_series_have_finite_pictures(y, log):
    plot = viz.plot(y, log=log)
    assert not re.search("nan|inf", str([each.attrib for each in parts(plot, "*")]))


def test_what_cannot_be_drawn_breaks_the_line_and_is_counted():
    plot = viz.plot([1, 2, np.inf, 0, 3, 4], log=True)
    assert parts(plot, "path")[-1].get("d").count("M") == 2
    assert parts(plot, "text")[-1].text.startswith("2 not shown")


def test_names_stay_text(tmp_path):
    name = '</text><script>"é&'
    plot = viz.plot({name: [1, 2]}, title=name, xlabel="\0")
    assert [each.text for each in parts(plot, "text")].count(name) == 2
    plot.save(tmp_path / "é é.svg")
    assert (tmp_path / "é é.svg").read_text("utf-8") == plot._repr_svg_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: viz.plot([]), "nothing to plot"),
        (lambda: viz.plot({"fit": [1, 2]}, x=[1]), "x has 1 values, but 'fit' has 2"),
        (lambda: viz.plot(torch.ones(2, 3)), r"shape \(2, 3\)"),
        (lambda: viz.plot([1]).save("plot.png"), "must end in .svg"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()

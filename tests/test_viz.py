"""`minigrad.viz` shows the right numbers, leaves the graph as it was, and keeps names as text."""

import gc
import html
import sys
import weakref
from xml.etree import ElementTree

import pytest

import minigrad as torch
from minigrad import viz
from minigrad.core.door import watchers

SVG = "{http://www.w3.org/2000/svg}"


def boxes(picture):
    """The words that the SVG shows in each box, oldest first."""

    def words(element):
        if element.get("visibility") == "hidden":
            return []
        return (element.text or "").split() + [word for child in element for word in words(child)]

    groups = ElementTree.fromstring(picture._repr_svg_()).iter(f"{SVG}g")
    return [" ".join(words(group)) for group in groups if group.get("class").startswith("box")]


def leaf(values):
    return torch.tensor(values, requires_grad=True)


@pytest.mark.parametrize("after_backward", [False, True])
def test_every_node_of_a_recording_has_its_shape_value_and_gradient(after_backward):
    a, b = leaf(2.0), leaf([1.0, 3.0])
    with viz.recording():
        c = (a + b) * 4
        e = (c * b).sum()
    if after_backward:
        e.backward()
    assert boxes(viz.draw(e, {"a": a, "b": b, "c": c})) == [
        "a value 2 grad 16",
        "b shape (2,) value [1 3] grad [16 32]",
        "add AddBackward0 shape (2,) value [3 5] grad [4 12]",
        "4",
        "c = mul MulBackward0 shape (2,) value [12 20] grad [1 3]",
        "mul MulBackward0 shape (2,) value [12 60] grad [1 1]",
        "sum SumBackward0 value 72 grad 1",
    ]


def test_values_are_those_from_before_later_writes():
    with viz.recording():
        h = leaf([1.0, 2.0]) * 2
        h.add_(1)
        h[0] = 7.0
        h[1:].mul_(2)
        out = h.sum()
    values = [box.value for box in viz.draw(out).story.boxes if box.kind != "constant"]
    assert values == ["[1 2]", "[2 4]", "[3 5]", "[7 5]", "[7 10]", "17"]


def test_without_a_recording_it_shows_what_the_graph_kept_and_says_so():
    picture = viz.draw(((leaf(3.0) + 1) + 1) ** 2)
    assert boxes(picture) == [
        "leaf value 3 grad 10",
        "constant",
        "add AddBackward0 value not kept grad 10",
        "constant",
        "add AddBackward0 value 5 grad 10",
        "2",
        "pow PowBackward0 value 25 grad 1",
    ]
    assert "viz.recording()" in picture.dot


def test_drawing_leaves_no_trace():
    x = leaf(3.0)
    middle = x * x
    middle.retain_grad()
    out = middle * 2
    viz.draw(out)
    assert x.grad is None and middle.grad is None
    out.backward()
    assert (x.grad.item(), middle.grad.item()) == (12, 2)


def test_a_recording_ends_with_its_block_and_holds_no_graph():
    before = list(watchers)
    with pytest.raises(KeyError), viz.recording():
        node = weakref.ref((leaf(1.0) * 2).grad_fn)
        raise KeyError
    gc.collect()
    assert watchers == before and node() is None


def test_each_result_of_an_op_has_its_own_box_and_large_tensors_are_summarised():
    first, second = torch.arange(40.0).requires_grad_().split(20)
    assert boxes(viz.draw((first * second).sum()))[1:4] == [
        "split SplitBackward0",
        "split[0] shape (20,) value 0 to 19 mean 9.5 grad 20 to 39 mean 29.5",
        "split[1] shape (20,) value 20 to 39 mean 29.5 grad 0 to 19 mean 9.5",
    ]


@pytest.mark.parametrize("name", ["<b>w</b> & co", 'say "é"', r"\N\G\l", "</table>>]", "{a|b}", "&amp;"])
def test_a_name_stays_text(name):
    x = leaf(1.0)
    assert boxes(viz.draw(x, {name: x})) == [f"{name} value 1 grad 1"]


@pytest.mark.parametrize(("max_nodes", "count"), [(10, 11), (None, 1501)])
def test_a_graph_too_deep_for_recursion(max_nodes, count):
    out = x = leaf(1.0)
    for _ in range(1500):
        out = -out
    drawn = [(box.title, box.grad) for box in viz.draw(out, {"x": x}, max_nodes=max_nodes).story.boxes]
    assert len(drawn) == count and ("x", "1") in drawn
    assert (("1,491 more nodes", None) in drawn) == (max_nodes is not None)


@pytest.mark.parametrize("after_backward", [False, True])
def test_the_steps_spell_out_the_products_and_the_sum_at_a_shared_value(after_backward):
    a, b = leaf(2.0), leaf(-3.0)
    with viz.recording():
        out = (a * b + a * 2) ** 2
    if after_backward:
        out.backward()
    story = viz.draw(out, {"a": a, "b": b}).story
    assert [step.box.title for step in story.steps[1:-1]] == "pow pow add mul mul a b".split()
    assert story.steps[5].lines[1:4] == ["To a: -4 × (-3) = 12", "a is shared, so its gradients add up:", "-8 + 12 = 4"]
    assert [list(dict.fromkeys(box.grads.values())) for box in story.boxes if box.name == "a"] == [["-8", "4"]]
    assert [(arrow.local, arrow.grad) for arrow in story.arrows if arrow.source.name == "a"] == [
        ("-3", "12"),
        ("2", "-8"),
    ]


def test_a_local_derivative_is_shown_where_no_gradient_flows():
    x = leaf(3.0)
    assert [(arrow.local, arrow.grad) for arrow in viz.draw(x.square() * 0).story.arrows][0] == ("6", "0")


def test_a_recording_sees_the_values_and_constants_inside_composite_ops():
    x, labels = torch.ones(2, 3, 4, requires_grad=True), torch.tensor([0, 2])
    with viz.recording():
        scores = torch.einsum("bij,bkj->bik", torch.nn.Linear(4, 4)(x), x)[:, 0, :]
        loss = torch.nn.functional.cross_entropy(scores, labels)
    loss.backward()
    picture = viz.draw(loss, {"labels": labels})
    assert "labels shape (2,) value [0 2]" in boxes(picture) and "not kept" not in picture.dot


def test_a_name_stays_text_in_the_page_and_in_its_frame():
    x, name = leaf(1.0), '"></iframe></svg><script>$steps</script>'
    picture = viz.draw(x * 2, {name: x})
    assert picture.html.count("<script>") == picture.html.count("</svg>") == 1
    assert html.escape(name) in picture.html
    assert html.unescape(picture._repr_html_().split('srcdoc="')[1].split('"')[0]) == picture.html


def test_saving_goes_by_the_suffix_and_a_bad_one_writes_nothing(tmp_path):
    picture = viz.draw(leaf(1.0) * 2)
    picture.save(tmp_path / "é graph.png")
    with pytest.raises(ValueError, match="'txt'"):
        picture.save(tmp_path / "graph.txt")
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"]


def test_errors_name_their_cause(monkeypatch):
    with pytest.raises(ValueError, match="requires_grad"):
        viz.draw(torch.tensor(1.0))
    with pytest.raises(TypeError, match="rate is a builtins.float"):
        viz.draw(leaf(1.0), {"rate": 0.1})
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(ImportError, match="pip install pygraphviz"):
        viz.draw(leaf(1.0)).render("png")


@pytest.mark.parametrize("after_backward", [False, True])
def test_a_value_that_hidden_nodes_share_ends_with_its_whole_gradient(after_backward):
    w = leaf(1.0)
    with viz.recording():
        total = sum(w * 2 for _ in range(50))
    if after_backward:
        total.backward()
    story = viz.draw(total, {"w": w}, max_nodes=10).story
    assert story.steps[-1].lines == ["w.grad = 100"]
    assert list(dict.fromkeys(story.boxes[0].grads.values())) == ["2", "4", "4 + …", "6 + …", "8 + …", "100"]


@pytest.mark.parametrize("after_backward", [False, True])
def test_a_step_says_where_a_hook_changed_a_gradient(after_backward):
    x = leaf(1.0)
    with viz.recording():
        middle = x * 2
        out = -middle
    middle.register_hook(lambda grad: grad * 10)
    x.register_hook(lambda grad: grad + 1)
    if after_backward:
        out.backward()
    steps = viz.draw(out, {"x": x}).story.steps
    assert [step.lines[0] for step in steps[3:]] == [
        "A hook has turned -1 into -10.",
        "A hook has turned -20 into -19.",
        "x.grad = -19",
    ]


@pytest.mark.parametrize(
    ("number", "text"), [(16384.0, "16384"), (-9999.7, "-10000"), (2e7, "2e+07"), (1 / 3, "0.3333")]
)
def test_numbers_read_as_a_student_would_write_them(number, text):
    assert viz.draw(leaf(number)).story.boxes[0].value == text


@pytest.mark.parametrize(
    "params", [[leaf(1.0)], leaf(1.0), torch.nn.Linear(2, 2), list(torch.nn.Linear(2, 2).parameters())]
)
def test_tensors_without_names_are_refused(params):
    with pytest.raises(TypeError, match="named_parameters"):
        viz.draw(leaf(1.0), params)


def test_a_meta_tensor_is_not_drawn_as_zeros():
    with pytest.raises(ValueError, match="meta device"):
        viz.draw(torch.ones(2, device="meta", requires_grad=True) * 2)

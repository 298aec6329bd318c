"""The picture that `minigrad.viz` saves, opened as a file."""

import pytest
from playwright.sync_api import expect

import minigrad as torch
from minigrad import viz


@pytest.fixture
def show(browser, tmp_path):
    """Opens a picture, which must raise no error and ask for nothing but its own file."""
    path, errors, requests = tmp_path / "a gráph.html", [], []
    with browser.new_context(reduced_motion="reduce") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))

        def show(picture, width=1100, height=700):
            picture.save(path)
            page.set_viewport_size({"width": width, "height": height})
            page.goto(path.as_uri())
            return page

        yield show
    assert (errors, requests) == ([], [path.as_uri()])


def shared(x_name="x"):
    x, w = torch.tensor(3.0, requires_grad=True), torch.tensor(2.0, requires_grad=True)
    with viz.recording():
        return viz.draw(w * x + x**2, {x_name: x, "w": w})


def state(page):
    """The title of the box at work, the gradient in x's box, and the gradients on the edges."""
    x = page.locator(".box.leaf").last
    return (
        page.locator(".box.working .title").all_text_contents(),
        x.locator("[data-from]:visible").all_text_contents(),
        sorted(text.split()[1] for text in page.locator(".label.grad:visible").all_text_contents()),
    )


def test_it_steps_forwards_and_back(show):
    everything = ["1", "1", "2", "3", "6"]
    states = [
        ([], ["?"], []),
        (["add"], ["?"], []),
        (["add"], ["?"], ["1", "1"]),
        (["pow"], ["6"], ["1", "1", "6"]),
        (["mul"], ["8"], everything),
        (["w"], ["8"], everything),
        (["x"], ["8"], everything),
        ([], ["8"], everything),
    ]
    page = show(shared())
    assert state(page) == states[-1]
    for expected in states:
        page.locator("#next").click()
        assert state(page) == expected
    for expected in states[-2::-1]:
        page.get_by_role("button", name="Back").click()
        assert state(page) == expected
    for key, step in [
        ("ArrowLeft", 0),
        ("ArrowRight", 1),
        ("End", 7),
        ("ArrowRight", 7),
        ("ArrowLeft", 6),
        ("Home", 0),
    ]:
        page.keyboard.press(key)
        assert state(page) == states[step]
    page.get_by_role("slider").fill("4")
    expect(page.locator("section:visible")).to_contain_text("6 + 2 = 8")


@pytest.mark.parametrize("name", ["<b>x</b> & $steps", "</title></svg></script><!--", "'\"&amp; é 重み"])
def test_a_name_stays_text(show, name):
    page = show(shared(name))
    expect(page.locator(".box.leaf .title").last).to_have_text(name)
    expect(page.locator("section:visible p").last).to_have_text(f"{name}.grad = 8")
    expect(page.locator("script")).to_have_count(1)


def test_on_a_phone_the_whole_sum_can_be_read(show):
    page = show(shared(), 360, 580)  # the frame that the playground gives it
    page.get_by_role("slider").fill("4")
    for part in page.get_by_text("6 + 2 = 8"), page.locator("#next"), page.locator(".box.working"):
        expect(part).to_be_in_viewport(ratio=1)


def test_in_a_large_graph_the_view_follows_the_node_at_work(show):
    w = torch.tensor(1.0, requires_grad=True)
    page = show(viz.draw(sum((w * n - 1) ** 2 for n in range(100)), {"w": w}), 360, 580)
    expect(page.locator(".box.leaf")).to_be_in_viewport(ratio=1)
    for step in "1", "40", "62", "100":
        page.get_by_role("slider").fill(step)
        expect(page.locator(".box.working")).to_be_in_viewport(ratio=1)

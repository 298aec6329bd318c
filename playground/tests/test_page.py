"""The page, used as a student would. Python is slow to start, so the tests that need it share one page."""

import json
import re

import pytest
from playwright.sync_api import expect

from playground.documents import PROGRAMS, ROOT

DOCUMENTS = {each["id"]: each for each in json.loads((ROOT / "build/playground.json").read_text("utf-8"))["documents"]}
STALL = ";const real = fetch; fetch = (url, init) => url.endsWith('.wasm') ? new Promise(() => {}) : real(url, init)"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def started(browser, site):
    with browser.new_context() as context:
        page, errors, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        context.on("request", lambda request: requests.append(request.url))
        page.goto(site)
        expect(page.locator("#status")).to_have_text("Ready")
        yield page
        assert errors == []
        assert [url for url in requests if not url.startswith((site, "blob:", "data:"))] == []


@pytest.fixture
def page(started):
    choose(started, "blank")
    return started


@pytest.fixture
def visit(browser, site):
    """Opens the site as a new visitor. Unless `loads`, Python's download never ends."""
    contexts = []

    def visit(url=site, loads=False, script="", **options):
        contexts.append(context := browser.new_context(**options))
        context.add_init_script(script + STALL * (not loads))
        page = context.new_page()
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()


def choose(page, name):
    page.evaluate("(name) => (location.hash = name)", name)
    expect(page).to_have_title(re.compile(re.escape(DOCUMENTS[name]["title"])))


def write(scope, text):
    editor = scope.locator(".cm-content")
    editor.press("ControlOrMeta+a")
    editor.page.keyboard.insert_text(text)


def run(page, text=None, outcome="Finished"):
    if text:
        write(page, text)
    page.locator("#run").click()
    expect(page.locator("#run")).not_to_have_text("Stop")
    assert outcome in page.locator("#status").inner_text(), page.locator(".output").all_inner_texts()
    return page.locator(".output")


def share(page):
    page.get_by_role("button", name="Share").click()
    return page.get_by_role("textbox", name="Link", exact=True).input_value()


def test_it_opens_on_a_graph_that_steps_while_python_loads(visit):
    page = visit()
    expect(page.locator(".output")).to_contain_text("dy/dx = tensor(8.)")
    expect(page.locator("#state")).to_have_text(re.compile(r"Downloading Python [1-9][\d.]+ of [\d.]+ MB"))
    graph = page.frame_locator("iframe")
    graph.get_by_role("button", name="Step through it").click()
    page.keyboard.press("ArrowRight")
    expect(graph.locator(".box.working")).to_contain_text("add")


@pytest.mark.parametrize("path", PROGRAMS)
def test_every_example_runs(page, path):
    page.locator("#picker").select_option(label=PROGRAMS[path])
    expect(page).to_have_title(re.compile(PROGRAMS[path]))
    source, output = (ROOT / path).read_text("utf-8"), run(page)
    expect(output.locator(".out").first).to_contain_text(re.compile(r"\d"))
    expect(output.locator("iframe")).to_have_count(source.count("viz.draw("))
    expect(output.locator("img")).to_have_count(source.count("viz.plot("))
    for image in output.locator("img").all():
        expect(image).not_to_have_js_property("naturalWidth", 0)


def test_output_streams_and_stop_ends_a_loop_that_catches_everything(page):
    write(page, "print('so far', end='')\nwhile True:\n    try:\n        sum(range(10**9))\n    except: pass")
    page.keyboard.press("ControlOrMeta+Enter")
    expect(page.locator(".output")).to_have_text("so far")
    page.keyboard.press("ControlOrMeta+.")
    expect(page.locator(".output")).to_contain_text("Stopped.")
    page.context.set_offline(True)  # restarting downloads nothing
    expect(run(page, "import torch\ntorch.ones(2)")).to_have_text("tensor([1., 1.])")
    page.context.set_offline(False)


def test_a_flood_of_output_can_be_stopped(page):
    write(page, "for n in range(10**9): print(n)")
    page.locator("#run").click()
    expect(page.locator(".output")).to_contain_text("Earlier output was dropped.")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".output")).to_contain_text("Stopped.")
    numbers = [int(each) for each in page.locator(".out").inner_text().split()]
    assert len(numbers) <= 2000
    assert numbers == list(range(numbers[0], numbers[-1] + 1))


def test_an_error_marks_its_line_until_the_next_edit(page):
    output = run(page, "import torch\ndef f(x):\n    return x @ x\nf(torch.ones(2, 3))", "error")
    expect(output).to_contain_text("shapes cannot be multiplied")
    expect(page.locator(".cm-line.failed")).to_have_text("return x @ x")
    page.get_by_role("button", name="Go to line 3").click()
    page.keyboard.type("#")
    expect(page.locator(".cm-line").nth(2)).to_have_text("#    return x @ x")
    expect(page.locator(".cm-line.failed")).to_have_count(0)


def test_a_programs_words_stay_text(page):
    output = run(page, "print('<b>é</b>')\nraise ValueError('<b>é</b>')", "error")
    expect(output.locator(".out")).to_have_text("<b>é</b>")
    expect(output.locator("b")).to_have_count(0)


def test_a_program_reaches_no_other_origin(page, site):
    other = site.replace("127.0.0.1", "localhost")  # this very server, under another name
    program = f"import js\njs.fetch({other!r}, mode='no-cors').then(lambda _: js.console.log('fetch: reached'), "
    with page.expect_console_message(lambda message: message.text.startswith("fetch: ")) as message:
        run(page, program + "lambda _: js.console.log('fetch: refused'))")
    assert message.value.text == "fetch: refused"


def test_compile_replays(page):
    program = """import torch
torch.manual_seed(0)
def train(wrap):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))
    optimizer = torch.optim.Adam(model.parameters())
    def step(x, y):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss
    wrapped = wrap(step)
    losses = [wrapped(torch.randn(5, 3), torch.randint(2, (5,))).item() for _ in range(20)]
    return losses, torch.compiler.explain(step)(torch.randn(5, 3), torch.randint(2, (5,))).reason
eager, compiled = train(lambda step: step), train(torch.compile)
eager[0] == compiled[0], compiled[1]"""
    expect(run(page, program)).to_have_text("(True, None)")


def test_a_deep_graph_is_freed(page):
    program = "import torch\nw = torch.ones((), requires_grad=True)\ntotal = 0\nfor _ in range(20000): total += w * 2\n"
    expect(run(page, program + "total.backward()\ndel total\nw.grad")).to_have_text("tensor(40000.)")
    expect(run(page, program + "del total\n'freed'")).to_have_text("'freed'")


def test_python_comes_back_from_a_crash(page):
    expect(run(page, "import os\nos.abort()", "crashed")).to_contain_text("starts afresh")
    expect(run(page, "1 + 1")).to_have_text("2")


def test_a_chain_that_one_program_leaves_behind_does_not_end_the_next(page):
    run(page, "chain = []\nfor _ in range(100_000): chain = [chain]")
    expect(run(page, "1 + 1")).to_have_text("2")


def test_check_my_engine(page):
    choose(page, "starter_engine")
    expect(run(page).locator(".fault pre").first).to_contain_text("# PyTorch:")
    starter = DOCUMENTS["starter_engine"]["cells"]["main"]
    output = run(page, starter.replace("grads[source] = ", "grads[source] = grads.get(source, 0.0) + "))
    expect(output).to_contain_text("Nothing is wrong.")
    run(page, "x = 1\nclass Tensor(", "error")
    expect(page.locator(".cm-line.failed")).to_have_text("class Tensor(")
    choose(page, "scalar_engine")
    expect(run(page)).to_contain_text("agrees with PyTorch on every case")


def test_an_engine_that_hangs_in_a_long_chain_is_told_so(page):
    """The timeout's frames hold the chain, and freeing it from there must not overflow the stack."""
    choose(page, "starter_engine")
    mended = DOCUMENTS["starter_engine"]["cells"]["main"].replace(
        "grads[source] = ", "grads[source] = grads.get(source, 0.0) + "
    )
    hanging = mended.replace("    return order\n", "    while len(order) > 3000: pass\n    return order\n")
    expect(run(page, hanging)).to_contain_text("a long chain: hangs")


def test_on_a_phone_the_newest_line_is_on_the_screen(page):
    size = page.viewport_size
    page.set_viewport_size(PHONE["viewport"])
    write(page, "\n" * 30 + "for n in range(100): print(n)\nwhile True: pass")
    page.locator("#run").click()
    expect(page.locator(".out")).to_contain_text("99")
    lines = page.locator(".out").bounding_box()
    page.get_by_role("button", name="Stop").click()
    page.set_viewport_size(size)
    assert lines["y"] + lines["height"] <= PHONE["viewport"]["height"]


def test_the_lesson_runs_and_an_exercise_checks_itself(page):
    choose(page, "lesson")
    cells = list(DOCUMENTS["lesson"]["cells"].values())
    write(page.locator(".cell").first, cells[0] + "\n")  # so that no result from the build is kept
    outputs = run(page)
    for index, source in enumerate(cells):
        for promised in re.findall(r"^print\(.*\)  # (.*)$", source, re.MULTILINE):
            expect(outputs.nth(index)).to_contain_text(promised)
    expect(outputs.filter(has_text="t2 = 0.01 * (t1 + t1)")).to_have_count(1)
    index = next(index for index, source in enumerate(cells) if "torch.cos(t**2)" in source)
    exercise = page.locator(".cell").nth(index)
    write(exercise, cells[index].replace("torch.cos", "2 * t * torch.cos"))
    exercise.get_by_role("button", name="Run").click()
    expect(exercise.locator(".output")).to_have_text("Right")


def test_work_survives_a_reload_a_second_tab_and_a_reset(visit, site):
    page = visit()
    choose(page, "fit")
    other = page.context.new_page()
    other.goto(site)
    write(page, "mine = 'é'")
    expect(other.locator(".cm-content")).to_have_text("mine = 'é'")
    page.goto(site)
    expect(page.locator(".cm-content")).to_have_text("mine = 'é'")
    page.get_by_role("button", name="Reset").click()
    expect(page.locator(".cm-content")).to_contain_text("import torch")
    page.get_by_role("button", name="Undo").click()
    page.reload()
    expect(page.locator(".cm-content")).to_have_text("mine = 'é'")


def test_a_link_waits_to_be_run_and_overwrites_nothing(visit):
    sender, page = visit(), visit(loads=True)
    write(sender, "print('é' * 3)")
    write(page, "mine = 1")
    page.goto(share(sender))
    page.reload()
    expect(page.locator("#status")).to_have_text("Ready")
    expect(page.locator("#notices")).to_contain_text("has not run")
    expect(page.locator(".output")).to_be_empty()
    expect(run(page)).to_have_text("ééé")
    page.get_by_role("button", name="Remove").click()
    expect(page.locator(".cm-content")).to_have_text("mine = 1")


def test_a_link_carries_the_lessons_answers(visit, site):
    sender = visit(site + "#lesson")
    write(sender.locator(".cell").last, "answer = 42")
    expect(visit(share(sender)).locator(".cm-content").last).to_have_text("answer = 42")


def test_a_link_that_was_cut_short_says_so(visit):
    page = visit(share(visit())[:-40])
    expect(page.locator("#notices")).to_contain_text("damaged")
    expect(page.locator(".cm-content")).to_contain_text("import torch")


def test_full_storage_is_announced(visit):
    page = visit(script="Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') }")
    write(page, "mine = 1")
    expect(page.locator("#notices")).to_contain_text("not saving your work")
    expect(visit(share(page)).locator(".cm-content")).to_have_text("mine = 1")


@pytest.mark.parametrize(
    ("answer", "reason"), [({"status": 404}, "answered 404"), ({"body": "<html>Sign in</html>"}, "arrived damaged")]
)
def test_a_failed_download_says_what_to_do(visit, site, answer, reason):
    page = visit("about:blank", loads=True)
    page.route("**/*.wasm", lambda route: route.fulfill(**answer))
    page.goto(site)
    expect(page.locator("#notices")).to_contain_text(reason)
    page.unroute("**/*.wasm")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#status")).to_have_text("Starting Python…")
    expect(page.locator(".notice:visible")).to_have_count(0)


def test_opened_as_a_file_it_says_to_serve_it(visit):
    page = visit((ROOT / "out/playground/index.html").as_uri())
    expect(page.get_by_text("must come from a web server")).to_be_visible()


def test_the_keyboard_gets_into_the_editor_and_out(visit):
    page = visit()
    page.get_by_role("button", name="Share").press("Tab")
    expect(page.locator(".cm-content")).to_be_focused()
    page.keyboard.press("Tab")
    assert page.locator(".cm-line").first.text_content() == "    import torch"
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(page.locator(".output")).to_be_focused()


@pytest.mark.parametrize("name", ["backward", "lesson", "starter_engine"])
def test_it_fits_a_phone_in_the_dark(visit, site, name):
    page = visit(f"{site}#{name}", color_scheme="dark", **PHONE)
    for control in page.locator("header a, header button, #tools button, #tools select:visible").all():
        expect(control).to_be_in_viewport(ratio=1)
    assert page.locator("html, main > *").evaluate_all("(all) => all.map((each) => each.scrollWidth)") == [360, 360]
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")

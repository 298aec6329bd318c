"""PyTorch's own samples of its operations, modules and optimizers, run on minigrad: one test for each entry."""

from pathlib import Path

import pytest
import torch

import minigrad
from reference.core.graph import read_graph
from reference.core.known import known_differences
from reference.samples import modules, ops, optimizers, table
from reference.samples.judge import FAILING, judge

PAGE = Path(__file__).parents[1] / "docs" / "supported.md"
ENTRIES = {"ops": ops.entries(), "modules": modules.entries(), "optimizers": optimizers.entries()}
DOCUMENTED = {kind: table.read(PAGE, kind) for kind in ENTRIES}
BY_NAME = {f"{kind}:{entry.name}": (kind, entry) for kind in ENTRIES for entry in ENTRIES[kind]}
KNOWN = known_differences(minigrad)


@pytest.mark.parametrize(("kind", "entry"), BY_NAME.values(), ids=BY_NAME)
def test_entry_is_right_and_as_documented(kind, entry):
    report = judge(kind, entry, minigrad)
    # Other backward nodes over the right numbers are tolerated, provided that the page admits to them.
    assert report.status not in FAILING or report.status == "graph differs", report.explain()
    assert table.agrees(report, DOCUMENTED[kind]), (
        f"{report.explain()}\nIf that is intended, run: python -m reference {kind} --table docs/supported.md"
    )


def test_entries_have_distinct_names():
    assert len(BY_NAME) == sum(map(len, ENTRIES.values()))


@pytest.mark.parametrize("listed", [listed for listed in KNOWN if listed.entries], ids=lambda listed: listed.entries[0])
def test_known_difference_names_real_entries(listed):
    assert listed.aspects
    assert any(listed.covers_entry(name) for name in BY_NAME)


def backend_nodes(torch):
    heads = torch.ones(1, 2, 3, 4, requires_grad=True)
    outputs = torch.nn.LSTM(4, 2)(heads[0])[0], torch.nn.functional.scaled_dot_product_attention(heads, heads, heads)
    outputs += (torch.nn.functional.grid_sample(heads, heads[..., :2], align_corners=True), torch.pdist(heads[0, 0]))
    return {node.name for output in outputs for node in read_graph(output)}


@pytest.mark.parametrize("listed", [k for k in KNOWN if k.nodes and not k.entries], ids=lambda listed: listed.nodes[0])
def test_backend_nodes_still_differ(listed):
    assert listed.covers_nodes(backend_nodes(torch))
    assert not listed.covers_nodes(backend_nodes(minigrad))


def test_known_text_covers_the_version():
    (listed,) = (listed for listed in KNOWN if "__version__" in listed.pytorch)
    assert torch.__version__ != minigrad.__version__
    assert listed.mask(torch.__version__) == listed.mask(minigrad.__version__)

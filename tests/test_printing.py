"""Generated tensors, under generated print options, print as PyTorch's do."""

import numpy as np
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as arrays

from reference.testing import assert_same

OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "precision": st.integers(0, 9),
        "threshold": st.integers(0, 30),
        "edgeitems": st.integers(1, 3),
        "linewidth": st.integers(10, 120),
        "sci_mode": st.booleans(),
        "profile": st.sampled_from(["short", "full"]),
    },
)
SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=8)
DTYPES = st.sampled_from(["float16", "float32", "float64", "int8", "int64", "uint8", "bool"])


@st.composite
def ordinary_floats(draw):
    values = np.random.default_rng(draw(st.integers(0, 99))).normal(size=draw(SHAPES)) * 10.0 ** draw(
        st.integers(-6, 9)
    )
    return np.array(values.round() if draw(st.booleans()) else values, "float32")


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(arrays.arrays(DTYPES, SHAPES) | ordinary_floats(), OPTIONS, st.booleans())
def test_text(data, options, tracked):
    def text(torch):
        tensor = torch.tensor(data, requires_grad=tracked and data.dtype.kind == "f")
        torch.set_printoptions(**options)
        try:
            return repr(tensor), str(tensor.clone()), f"{tensor}"
        finally:
            torch.set_printoptions(profile="default")

    assert_same(text)

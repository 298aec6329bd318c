"""Every place where minigrad knowingly departs from PyTorch, as data for the `reference` suite and the docs.

An entry says what `pytorch` does, what this `engine` does and `why`, and names what it covers:

nodes    Globs for backward nodes. Other nodes may stand in for one of these; the rest of the graph must match.
entries  Globs for PyTorch's samples: "ops:nn.functional.gelu", "modules:nn.LSTM", "optimizers:Adam".
aspects  What may differ in those entries, as the suite's reports name it: "values", "graph", "error", "layout"...
when     A regular expression that the report must contain, to narrow the entry down to some samples.
within   How far values may differ, as a share of the largest element.
text     Regular expressions for printed text, each matching both engines' versions of it.

The samples still run, and an entry fails once the difference that it names is gone.
"""

from typing import Any

Entries = list[dict[str, Any]]

TIES: Entries = [
    {
        "entries": ["ops:sort", "ops:topk", "ops:kthvalue", "ops:mode"],
        "aspects": ["values"],
        "when": r"^(?!.*stable=True).*<(int64|bool)\[.*\nresult\[1\]: mismatch",
        "pytorch": "Among equal values, `sort`, `topk`, `kthvalue` and `mode` return indices in no promised order.",
        "engine": "The values are the same, and the indices may point at other, equal entries. `sort` is stable.",
        "why": "PyTorch's choice falls out of the C++ library that it was built with. With `stable=True` they agree.",
    },
    {
        "entries": ["ops:argsort"],
        "aspects": ["values"],
        "when": r"^(?!.*stable=True).*<bool\[.*\nresult: mismatch",
        "pytorch": "Without `stable=True`, `argsort` may reorder equal values in a row of more than 16.",
        "engine": "Equal values always keep their order.",
        "why": "As for `sort`.",
    },
]

SIGNS: Entries = [
    {
        "pytorch": "The sign of each singular vector and eigenvector is the one that its LAPACK library picks.",
        "engine": "It is the one that NumPy's picks, which is often the other.",
        "why": "Either sign is right, and PyTorch's own builds disagree. The samples compare what the signs cancel in.",
    },
]

LAST_BIT: Entries = [
    {
        "pytorch": "Sums and products of float32 values are rounded in the order in which PyTorch's kernels add them "
        "up.",
        "engine": "They are rounded in NumPy's order, so the last digit may differ, and a long training run may drift.",
        "why": "Neither order is more right. PyTorch's own changes with the processor, the number of threads and, for "
        "`einsum`, whether opt_einsum is installed.",
    },
    {
        "pytorch": "`randn` and `normal` transform uniform draws with PyTorch's own `log`, `sin` and `cos`.",
        "engine": "They transform the same draws with NumPy's, so some numbers differ in their last bit or two.",
        "why": "Both round the same number. The generator's state stays the same, so nothing adds up.",
    },
    {
        "entries": ["optimizers:LBFGS"],
        "aspects": ["values"],
        "when": r"(?s)float32.*state_dict after step [56]\['state'\]\[0\]\['(al|ro|H_diag)'\]",
        "within": 2e-3,
        "pytorch": "LBFGS adds up its dot products in the order of PyTorch's BLAS.",
        "engine": "It uses NumPy's, so near a minimum its float32 curvature estimates agree to about three digits.",
        "why": "They divide by differences of nearly equal gradients, which magnifies the last bit. Float64 agrees.",
    },
]

BACKEND_NODES: Entries = [
    {
        "nodes": ["MkldnnRnnLayerBackward*"],
        "text": [r"(MkldnnRnn|Lstm)LayerBackward0"],
        "pytorch": "A float32 LSTM layer is one `MkldnnRnnLayerBackward0` node.",
        "engine": "It is one `LstmLayerBackward0` node, after a linear layer for the inputs of all steps.",
        "why": "The node belongs to one of PyTorch's backends. In float64 both engines record each step.",
    },
    {
        "pytorch": "Attention that does not suit the fused kernel, as with dropout, is a graph of ordinary ops.",
        "engine": "With over two million scores on long sequences it is one node, named as the fused kernel's is.",
        "why": "That keeps memory linear in length.",
    },
]

OTHER_NODES: Entries = [
    {
        "aspects": ["gradient graph"],
        "pytorch": "Under `create_graph=True`, a gradient's own graph shows the operations of PyTorch's formula.",
        "engine": "It shows those of minigrad's formula, which may be other ones. The values of all orders agree.",
        "why": "A derivative can be written in many ways, and each is written here in the way that reads best.",
    },
    {
        "pytorch": "`einsum` of three or more operands may record `ReshapeAliasBackward0` between two products.",
        "engine": "It may record `ViewBackward0` there, or the other way round.",
        "why": "They are one reshape, named by the strides of a temporary's dims of size 1.",
    },
    {
        "nodes": ["AsinhBackward1", "AcoshBackward1", "AtanhBackward1", "PolygammaBackward1"],
        "entries": ["ops:asinh", "ops:acosh", "ops:atanh", "ops:polygamma.*"],
        "aspects": ["graph"],
        "when": r"^Tensor\.\w+_\(",
        "pytorch": "`asinh_`, `acosh_`, `atanh_` and `polygamma_` have nodes of their own; the first three cannot run.",
        "engine": "They have the node, and the gradient, of the form that is not in place.",
        "why": "Every in-place op is derived from its ordinary form by one routine.",
    },
]

LENIENCY: Entries = [
    {
        "pytorch": "Some harmless calls are refused or undefined: `np.sum(tensor)`, `torch.tensor(array[::-1])`, "
        "`x[:, 1:] = x[:, :-1]`, arithmetic in uint16 and wider, `deepcopy` of a subclass without `new_empty`, "
        "a write to the output of a float32 LSTM before the backward pass, "
        "a second or forward-mode derivative of fused attention.",
        "engine": "They work. Run a script on PyTorch once before you hand it to someone who uses that.",
        "why": "The refusals come from how PyTorch is built, and guard against nothing here.",
    },
    {
        "entries": ["ops:aminmax", "ops:kthvalue"],
        "aspects": ["error"],
        "when": r"Expected out tensor to have dtype|refer to a single memory location",
        "pytorch": "`aminmax` refuses an `out` of another float type, and `kthvalue` one that overlaps its input.",
        "engine": "Both give the right result in it.",
        "why": "`out=` is handled once for all ops: the result is computed first, and then cast and copied in.",
    },
    {
        "entries": ["ops:cat", "ops:gather", "ops:masked_select", "ops:take"],
        "aspects": ["error"],
        "when": r"out=",
        "pytorch": "These ops refuse an `out=` that shares memory with an input, and `gather` one of a wider dtype.",
        "engine": "They accept it and give the right result.",
        "why": "The result is complete before it is copied into `out`, so nothing is overwritten while it is read.",
    },
]

PYTORCH_QUIRKS: Entries = [
    {
        "pytorch": "Where a `scale_factor` such as 1.1 or 2.3 rounds to the same or twice the size, the nearest and "
        "antialiased modes of `interpolate` may send the gradient to other pixels than they read.",
        "engine": "The gradient goes to the pixels that were read.",
        "why": "That is the true derivative. PyTorch's backward kernel takes a short cut that its forward one lacks.",
    },
    {
        "pytorch": "Antialiased `interpolate` to a width of 1 repeats the first pixel down the column.",
        "engine": "It resizes the column.",
        "why": "That is what PyTorch itself gives for the transposed image.",
    },
    {
        "pytorch": "For a batch of one channels-last image, `batch_norm` and `instance_norm` may misread the gradient.",
        "engine": "The result is the same in every layout.",
        "why": "That is what PyTorch itself gives in row order.",
    },
    {
        "pytorch": "In float16 and bfloat16, a step inside an op, a derivative or an optimizer may round or overflow.",
        "engine": "Only the result is rounded, so its last bits may differ, or it is finite where PyTorch's is not.",
        "why": "It is nearer to the true value.",
    },
    {
        "pytorch": "After `base.data = other`, a write to `base` or to an older view alters the gradient of both.",
        "engine": "It alters the gradient of the one that was written to.",
        "why": "They no longer share memory, so that is the true derivative.",
    },
    {
        "pytorch": "With an index that is expanded along rows of 16 or more, and narrower than the tensor, "
        "`scatter_add` may add to entries that the index does not name.",
        "engine": "It adds to those that it names.",
        "why": "That is the definition, and what PyTorch itself gives for a contiguous copy of the index.",
    },
    {
        "pytorch": "Fused attention gives too large a gradient to a query whose keys are all hidden by a finite number "
        "such as -1e9, and misreads a float32 mask on float64 inputs.",
        "engine": "It gives the same as the graph of ordinary ops.",
        "why": "That is what PyTorch itself gives under `sdpa_kernel(SDPBackend.MATH)`.",
    },
    {
        "pytorch": "How far a NaN or inf in the operands of fused attention spreads depends on the sequence's length.",
        "engine": "A query with a NaN gives NaN at any length, and other entries of the gradients may be NaN.",
        "why": "It follows the formula, as PyTorch itself does under `sdpa_kernel(SDPBackend.MATH)`.",
    },
    {
        "pytorch": "A lazy convolution or norm that gets its weights from `load_state_dict` prints 0 input channels.",
        "engine": "It prints their true number.",
        "why": "The size is read from the weights, however they came.",
    },
]

BOOKKEEPING: Entries = [
    {
        "text": [r"\b2\.13\.0(\+\w+)?"],
        "pytorch": "`torch.__version__` names the build, as in `2.13.0+cpu`.",
        "engine": "It is `2.13.0+minigrad`.",
        "why": "Version checks in scripts pass, and a log still shows which engine ran.",
    },
    {
        "pytorch": "In the result of an op on a permuted tensor, a dim of size 1 may keep the stride that it had.",
        "engine": "It may get another. The strides of the other dims, and so the order in memory, are the same.",
        "why": "It never moves through memory, so any stride describes the same tensor.",
    },
    {
        "pytorch": "`autograd.grad` may return a gradient that is expanded (from `sum`) or in column order (`solve`).",
        "engine": "It may lie in row order, with the same values.",
        "why": "No layout is promised there. A leaf's `grad` has the leaf's in both engines.",
    },
    {
        "pytorch": "A hook on a result that goes unused, of an op with several, is called with None.",
        "engine": "It is not called.",
        "why": "There is no gradient for it to see or to change.",
    },
]

NOT_YET: Entries = [
    {
        "pytorch": "`Muon` orthogonalizes its step in bfloat16, where the order of a sum can change a rounding.",
        "engine": "It rounds at the same points, but sums in another order. A large matrix's step may differ by 1%.",
        "why": "PyTorch's own step changes about as much when the columns are reordered.",
    },
    {
        "pytorch": "The gradient of an `rsample` of `Gamma`, `Beta` or `Dirichlet` for its concentration comes from "
        "fitted formulas, which are off by 0.1% or less as a rule, and 1% at worst.",
        "engine": "The samples are the same, and the gradient is that of the quantile, to 8 digits or more in float64.",
        "why": "It has no closed form, and a continued fraction is shorter than a table of fitted constants.",
    },
]

BY_KIND = {
    "Ties": TIES,
    "Signs of vectors": SIGNS,
    "The last bit": LAST_BIT,
    "A backend's node": BACKEND_NODES,
    "Other nodes for the same derivative": OTHER_NODES,
    "Leniency towards a harmless call": LENIENCY,
    "Where PyTorch departs from its own rule": PYTORCH_QUIRKS,
    "Bookkeeping": BOOKKEEPING,
    "Not there yet": NOT_YET,
}
DIFFERENCES = [entry for entries in BY_KIND.values() for entry in entries]

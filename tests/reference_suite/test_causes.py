"""One bug is one finding, headed by the operation at fault, and two bugs are two."""

import pytest

from reference.core.known import KnownDifference
from tests.reference_suite.test_grade import ROOT, TEACHING, edited, graded, heads

COURSE = (ROOT / "tests/small_engines/course.py").read_text()

# A bug is the name that must head it, the right code and the wrong code.
SCALAR_BUGS = {
    "mul right": ("multiplication", "(other, self.value))", "(other, other.value))"),
    "mul left": ("multiplication", "(self, other.value), (other", "(self, self.value), (other"),
    "mul value": ("multiplication", "Tensor(self.value * other.value,", "Tensor(self.value * other.value + 1,"),
    "add right": ("addition", "(self, 1.0), (other, 1.0)", "(self, 1.0), (other, -1.0)"),
    "add value": ("addition", "Tensor(self.value + other.value,", "Tensor(self.value - other.value,"),
    "pow": ("power", "math.pow(base, exponent - 1)", "math.pow(base, exponent)"),
    "exponent": ("tensor exponent", "result * math.log(base)", "math.log(base)"),
    "neg": ("negation", "return self * -1", "return self * 1"),
    "rsub": ("reflected subtraction", "return -self + other", "return self + -other"),
    "div": ("division", "return self * other**-1", "return self * other**-2"),
    "exp": ("exp", "Tensor(result, (self, result))", "Tensor(result, (self, self.value))"),
    "tanh": ("tanh", "1 - result**2", "1 - result"),
    "typo": ("tanh", "math.tanh(self.value)", "math.tanh(self.valeu)"),
    "sigmoid": ("sigmoid", ".tanh() + 1) / 2", ".tanh() + 1) / 3"),
    "relu": ("relu", "float(self.value > 0)", "1.0"),
    "overwrite": ("a value used twice", "grads.get(source, 0.0) + grad * slope", "grad * slope"),
    "no chain": ("the chain rule", "+ grad * slope", "+ slope"),
}
ARRAY_BUGS = {
    "mul right": ("multiplication", "g * self.data))", "g * other.data))"),
    "pow": ("power", "g * n * self.data", "g * self.data"),
    "sum of a dim": ("sum", "g.reshape(kept) +", "g +"),
    "mean": ("mean", "total.data.size / self.data.size", "1 / self.data.size"),
    "unbroadcast": ("broadcasting", "return grad.sum(tuple(axis", "return grad.mean(tuple(axis"),
    "matmul": ("matmul", "self.data.T @ g", "self.data.reshape(self.shape[::-1]) @ g"),
    "permute": ("permute", "np.argsort(np.mod(axes, len(axes)))", "axes"),
}
SCALAR_PAIRS = "mul right, tanh; mul right, pow; add right, relu; pow, exp; neg, typo; overwrite, exp; mul right, rsub"
ARRAY_PAIRS = "mul right, matmul; sum of a dim, permute; pow, mean"
ENGINES = {"scalars": (TEACHING, SCALAR_BUGS, SCALAR_PAIRS, [1]), "arrays": (COURSE, ARRAY_BUGS, ARRAY_PAIRS, [1, 2])}


def planted(engine, names, **settings):
    source, bugs, _, levels = ENGINES[engine]
    for name in names:
        source = edited(source, *bugs[name][1:])
    return graded(source, levels, **settings), sorted(bugs[name][0] for name in names)


@pytest.mark.parametrize(
    ("engine", "names"),
    [(engine, names) for engine, (_, bugs, pairs, _) in ENGINES.items() for names in [*bugs, *pairs.split("; ")]],
)
def test_each_bug_is_one_finding(engine, names):
    report, expected = planted(engine, names.split(", "))
    assert sorted(heads(report)) == expected, str(report)


def test_accepting_the_finding_leaves_nothing():
    report, _ = planted(
        "scalars", ["mul right"], accepted=[KnownDifference("", "", "", entries=["grade:multiplication"])]
    )
    assert (report.status, report.accepted) == (0, ["multiplication"]), str(report)


def test_many_bugs_together_do_not_put_the_blame_on_the_sum_that_ends_each_case():
    source = edited(COURSE, "_unbroadcast(np.asarray(rule(grad)), source.shape)", "np.asarray(rule(grad))")
    source = edited(source, "(n - 1 if n else 1)", "(n - 1)")
    source = (
        source[: source.index("    def exp(")] + source[source.index("    def sum(") : source.index("    def __neg__")]
    )
    source = edited(source, ", (self, lambda g: g.reshape(self.shape))", "")
    assert heads(graded(source, [1, 2])) == ["power", "broadcasting", "reshape"]


def test_a_crash_that_spoils_most_cases_is_not_filed_under_a_wrong_number():
    source = edited(COURSE, "g * self.data))", "g * self.data + (None if other.shape and other.leaf else 0)))")
    source = edited(source, "self.shape, self.depth =", "self.leaf = not inputs\n        self.shape, self.depth =")
    source = edited(source, "g / self.data", "g * self.data")
    assert heads(graded(source, [1, 2])) == ["log", "multiplication"]

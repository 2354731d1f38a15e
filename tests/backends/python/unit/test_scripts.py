import ast

import pytest

from gpufuzz.core.brief import check_text, nested
from gpufuzz.core.export import needed_from
from gpufuzz.core.report import calls_of

PRELUDE = '''"""Not for the script."""
import functools, os.path
import os.environ_stand_in
from math import pi, tau as turn

os.path.configured = True
SCALE = 2 * pi

@functools.cache
def scaled(x):
    return SCALE * x

def unused():
    return turn
'''


def test_a_script_holds_what_it_needs_of_a_prelude_and_no_more():
    imports, definitions = needed_from(PRELUDE, "y = scaled(1)")
    assert imports.splitlines() == [
        "import functools",
        "import os.path",
        "import os.environ_stand_in",
        "from math import pi",
    ]
    assert definitions.split("\n\n")[:-1] == [
        "os.path.configured = True",
        "SCALE = 2 * pi",
        "@functools.cache\ndef scaled(x):\n    return SCALE * x",
    ]


@pytest.mark.parametrize(
    ("line", "calls"),
    [
        ("y = torch.nn.functional.pad(x, [1, 2])", ["pad"]),
        ("y = x.cummax(0).values", ["cummax"]),
        ("y = lax.top_k(x, 2)[0]", ["top_k"]),
        ("y = x.at[1:2].set(z)", ["at[].set"]),
        ("y = x[1:2]", ["[]"]),
        ("y[1:2] = x", ["[] ="]),
        ("y = x // z", ["//"]),
        ("y = x <= z", ["<="]),
        ("y = ~x", ["~x"]),
        ("y *= x", ["*="]),
        ("y.abs_()", ["abs_"]),
        ("[y] = torch.autograd.grad([z], [x])", ["grad"]),
        ("y_host = y.cpu()", []),
    ],
)
def test_a_statement_is_named_by_its_call(line, calls):
    assert list(calls_of(ast.parse(line).body[0], {"y"})) == calls


@pytest.mark.parametrize(
    ("shape", "text"), [([], "1"), ([2, 2], "[[1, 2], [3, 4]]"), ([2, 0], "[[], []]")]
)
def test_values_are_nested_by_their_shape(shape, text):
    assert nested(["1", "2", "3", "4"], shape) == text


def test_a_tolerance_is_rounded_up():
    output = {"dtype": "f32", "shape": [2], "values": ["1", "2"], "radii": ["1.201e-7", "0"]}
    assert "0, [1.3e-07, 0.0], equal_nan=True" in check_text("y", output)

import io

import pytest

from gpufuzz.core.flow import Flow, variable
from gpufuzz.core.piecewise import piecewise
from gpufuzz.core.protocol import Channel, root_cause
from gpufuzz.core.regions import find_regions
from gpufuzz.kit import Kit


def op(name, *args):
    return {"op": "add", "name": name, "args": list(args), "dtype": "i32", "shape": [], "stream": 0}


def test_a_frame_comes_back_as_it_was_sent():
    sent = io.BytesIO()
    Channel(io.BytesIO(), sent).send({"type": "é"}, [b"ab", b"c"])
    channel = Channel(io.BytesIO(sent.getvalue()), io.BytesIO())
    assert channel.receive() == ({"type": "é"}, b"abc")
    assert channel.receive() is None


def test_an_error_is_known_by_its_innermost_cause():
    outer = RuntimeError("backend failed:\nmuch advice")
    outer.__cause__ = KeyError("buf3")
    assert root_cause(outer) == "KeyError: 'buf3'"
    compiler = RuntimeError("C++ compile error\n/tmp/a.cpp:3:1: error: no match\n")
    assert root_cause(compiler) == "the C++ compiler says: no match"


def test_a_name_never_hides_one_of_the_script():
    names = [variable(name) for name in ("x", "v12", "lambda", "np", "s1", "f0")]
    assert names == ["x", "v12", "lambda_", "np_", "s1_", "f0_"]


def test_a_value_is_needed_until_its_last_reader_and_an_output_to_the_end():
    statements = [op("a"), op("b", "a"), {"op": "output", "args": ["b"]}, op("c", "a")]
    flow = Flow(statements, lambda _: None)
    _, b, _, c = flow.statements
    assert flow.is_needed("a", b)
    assert not flow.is_needed("a", c)
    assert flow.is_needed("b", c)


def test_stress_moves_out_of_a_region():
    stall, drop = {"op": "stall"}, {"op": "drop", "args": ["a"]}
    before, region, after = find_regions([op("a"), drop, stall, op("b")], lambda _: "compiled")
    assert (before, after) == (stall, drop)
    assert region.body == [op("a"), op("b")]


def test_a_function_runs_piece_by_piece_as_it_would_whole():
    source = "def run(x):\n    for _ in range(2):\n        x = twice(x)\n    return [x]\n"
    names = {"twice": lambda x: 2 * x}
    assert piecewise(source, names)(3) == [12]
    assert list(names) == ["twice"]


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"only": {"matmul": ["f32"]}, "dtypes": {"f32": ""}}, "names matmul"),
        ({"dtypes": {"bf16": "", "f32": ""}}, "bf16 needs f32 and cast"),
    ],
)
def test_a_table_that_contradicts_itself_is_refused(fields, complaint):
    with pytest.raises(ValueError, match=complaint):
        Kit(name="", prelude="", version="", upload="", download="", ops={"add": ""}, **fields)

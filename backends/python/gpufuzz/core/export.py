"""Writes a case as a standalone script.

export_script.cpp sends the program, and for each data set its inputs and expected outputs.
"""

import ast
import copy
import dataclasses
import math
import re
from pathlib import Path

from gpufuzz.core.calls import literal
from gpufuzz.core.element_types import ELEMENT_TYPES, is_float
from gpufuzz.core.flow import every_statement
from gpufuzz.core.protocol import Json
from gpufuzz.core.stream_writer import Options
from gpufuzz.core.writer import Writer, names_text

MOST_LISTED = 64
SAMPLES = 24
MAIN = """\
print({versions})
wrong_runs = 0
for number in range({runs}):
{unpack}{scrub}    outputs = run(*[x.copy() for x in inputs])
    wrong = {leak}
    for actual, (name, {at}expected{radius}) in zip(outputs, checks):
{pick}        if actual.dtype != expected.dtype or {differs}:
            wrong = True
            if wrong_runs == 0:
                print(f"{{name}}: expected {{expected!r}}, got {{actual!r}}")
    wrong_runs += wrong
{advice}print(f"{{wrong_runs}} of {runs} runs are wrong")
raise SystemExit(wrong_runs > 0)
"""
ADVICE = """\
if not wrong_runs and not hasattr(ctypes.CDLL(None), "gpufuzz_stall"):
    print("Nothing held the stream back. For that, run this script with", PRELOAD)
"""
LEAK = """memory[-1] > memory[len(memory) // 4] > memory[len(memory) // 16]
    print("bytes in use after each pass:", memory)
    memory.clear()"""


def array_text(values: list[str], dtype: str, shape: list[int]) -> str:
    on_host = ELEMENT_TYPES[dtype].on_host
    text = f'np.array([{", ".join(literal(v, dtype) for v in values)}], "{on_host}")'
    if not shape:
        return text.replace("[", "", 1).replace("]", "", 1)
    return text if len(shape) == 1 else f"{text}.reshape({names_text([*map(str, shape)])})"


def input_text(s: Json, data: Json) -> str:
    count = len(data["values"])
    if count <= MOST_LISTED or "seeded" not in data:
        return array_text(data["values"], s["dtype"], s["shape"])
    seed, *bounds, step_text = data["seeded"]
    number = float if is_float(s["dtype"]) else int
    (low, high), step = map(number, bounds), number(float(step_text))
    points = (
        int((high - low) / step if number is float else (high - low) // step) + 1 if step else 0
    )
    drawn = f"seeded({seed}, {count}, {low}, {step or high - low}, {points})"
    drawn += '.astype("float32")' * (s["dtype"] == "f16")  # The format rounds by way of that.
    return f'{drawn}.astype("{ELEMENT_TYPES[s["dtype"]].on_host}").reshape({tuple(s["shape"])})'


def places_to_check(output: Json, notes: str) -> list[int]:
    """Of a long output: the element that the case's notes call wrong, and some all over it."""
    count, shape = len(output["values"]), output["shape"]
    if count <= MOST_LISTED:
        return list(range(count))
    places = {i * (count - 1) // (SAMPLES - 1) for i in range(SAMPLES)}
    if noted := re.search(rf"mismatch: {output['name']}\[([\d,]+)\] is", notes):
        index = [int(i or 0) for i in noted[1].split(",")]
        places.add(sum(i * math.prod(shape[axis + 1 :]) for axis, i in enumerate(index)) % count)
    return sorted(places)


def check_text(output: Json, places: list[int] | None, with_radius: bool) -> str:
    listed = range(len(output["values"])) if places is None else places
    shape = output["shape"] if places is None else [len(places)]
    parts = [repr(output["name"])] + ([] if places is None else [str(places)])
    parts.append(array_text([output["values"][i] for i in listed], output["dtype"], shape))
    if with_radius:
        radii = [output["radii"][i] for i in listed] if output["radii"] else None
        parts.append(array_text(radii, "f64", shape) if radii else "0")
    return f"({names_text(parts)})"


def main_text(request: Json, inputs: list[Json], run: str, runs: int) -> str:
    data_sets = request["data_sets"]
    outputs = [output for data_set in data_sets for output in data_set["outputs"]]
    sampled = any(len(output["values"]) > MOST_LISTED for output in outputs)
    inexact = any(output["radii"] for output in outputs)
    text = ""
    for data_set in data_sets:
        arrays = [input_text(s, data) for s, data in zip(inputs, data_set["inputs"], strict=True)]
        checks = [
            check_text(o, places_to_check(o, request["notes"]) if sampled else None, inexact)
            for o in data_set["outputs"]
        ]
        for name, items in (("inputs", arrays), ("checks", checks)):
            joined = names_text(items)
            lines = "".join(f"    {item},\n" for item in items)
            text += f"{name} = [{joined}]\n" if len(joined) < 88 else f"{name} = [\n{lines}]\n"
        text += "data_sets.append((inputs, checks))\n" * (len(data_sets) > 1)
    differs = "not np.array_equal(actual, expected, equal_nan=True)"
    if inexact:
        tolerances = "0, np.minimum(radius, 1e300), equal_nan=True"
        close = f"np.isclose(actual, expected.astype(float), {tolerances})"
        differs = f"not ({close} | np.isinf(radius)).all()"
    return (
        "data_sets = []\n" * (len(data_sets) > 1)
        + text
        + MAIN.format(
            versions="versions()",
            runs=runs * len(data_sets),
            unpack="    inputs, checks = data_sets[number % len(data_sets)]\n"
            * (len(data_sets) > 1),
            scrub="    scrub()\n" * ("def scrub" in run),
            leak=LEAK if "memory.append" in run else "False",
            at="places, " * sampled,
            radius=", radius" * inexact,
            pick="        actual = actual.ravel()[places]\n" * sampled,
            differs=differs,
            advice=ADVICE * (" stall(" in run),
        )
    )


def is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def name_defined_by(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""


def needed_from(helper_source: str, text: str) -> tuple[str, str]:
    """Returns the imports and the definitions that `text` needs, of ours and of the runtime's."""
    pieces: dict[str, tuple[bool, str]] = {}
    for source in (Path(__file__).with_name("script_helpers.py").read_text(), helper_source):
        lines = source.splitlines()
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    single = copy.copy(node)
                    single.names = [alias]
                    name = alias.asname or alias.name.partition(".")[0]
                    # `import a.b` and `import a.c` both define `a`.
                    earlier = pieces.get(name, (True, ""))[1].splitlines()
                    pieces[name] = (True, "\n".join(dict.fromkeys([*earlier, ast.unparse(single)])))
            elif not is_docstring(node):
                first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
                piece = "\n".join(lines[first - 1 : node.end_lineno])
                pieces[name_defined_by(node) or f"line {first}"] = (False, piece)
    # A statement that defines no name, such as one that configures the runtime, is always needed.
    needed = {name for name in pieces if not name.isidentifier()}
    texts = [text, *(pieces[name][1] for name in needed)]
    while texts:
        used = {node.id for node in ast.walk(ast.parse(texts.pop())) if isinstance(node, ast.Name)}
        texts += [pieces[name][1] for name in (used & pieces.keys()) - needed]
        needed |= used
    chosen = [piece for name, piece in pieces.items() if name in needed]
    imports = "".join(piece + "\n" for is_import, piece in chosen if is_import)
    return imports, "".join(piece + "\n\n" for is_import, piece in chosen if not is_import)


def write_script(request: Json, writer_class: type[Writer], options: Options) -> str:
    stalls = [s for s in every_statement(request["program"]["statements"]) if s["op"] == "stall"]
    own_stalls = writer_class.has_own_stall and not any(s["launch"] for s in stalls)
    writer = writer_class(request["program"], dataclasses.replace(options, own_stalls=own_stalls))
    script = writer.write()
    start = writer.preamble()
    if script.streams:
        names = [f"s{stream}" for stream in script.streams]
        start += f"{names_text(names)} = {names_text([writer.new_stream] * len(names))}\n"
    start += f"PRELOAD = {request['preload']!r}\n" * (" stall(" in script.run)
    start += "memory = []\n" * ("memory.append" in script.run)
    scrub = [writer.write_scrub()] if stalls or script.streams else []
    body = "".join(text + "\n" for text in [*script.functions.values(), script.run, *scrub])
    body += main_text(request, script.flow.inputs, body, runs=20 if options.on_gpu else 3)
    imports, functions = needed_from(writer.helper_source(), start + body)
    start += "\n" * bool(start)
    return f"{imports}\n{start}{functions}{body}"

"""Writes a case as a standalone script.

export_script.cpp sends the program, and for each data set its inputs and expected outputs.
"""

import ast
import dataclasses
import math
import re
from pathlib import Path

from calls import literal
from element_types import ELEMENT_TYPES, is_float
from flow import every_statement
from protocol import Json
from stream_writer import Options
from writer import Writer, names_text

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


def places_to_check(output: Json, comment: str) -> list[int]:
    """Of a long output: the element that the case's notes call wrong, and some all over it."""
    count, shape = len(output["values"]), output["shape"]
    if count <= MOST_LISTED:
        return list(range(count))
    places = {i * (count - 1) // (SAMPLES - 1) for i in range(SAMPLES)}
    if noted := re.search(rf"mismatch: {output['name']}\[([\d,]+)\] is", comment):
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
            check_text(o, places_to_check(o, request["comment"]) if sampled else None, inexact)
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


def needed_from(modules: list[Path], text: str) -> tuple[str, str]:
    """Returns the imports and the functions of these modules that `text` needs."""
    pieces: dict[str, tuple[bool, str]] = {}
    for path in modules:
        source = path.read_text()
        for node in ast.parse(source).body:
            piece = ast.get_source_segment(source, node) or ""
            if isinstance(node, ast.FunctionDef):
                pieces[node.name] = (False, piece)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                pieces[node.names[0].asname or node.names[0].name] = (True, piece)
    needed: set[str] = set()
    texts = [text]
    while texts:
        used = {node.id for node in ast.walk(ast.parse(texts.pop())) if isinstance(node, ast.Name)}
        texts += [pieces[name][1] for name in (used & pieces.keys()) - needed]
        needed |= used
    chosen = [piece for name, piece in pieces.items() if name in needed]
    imports = "".join(piece + "\n" for is_import, piece in chosen if is_import)
    return imports, "".join(piece + "\n\n" for is_import, piece in chosen if not is_import)


def write_script(request: Json, writer_class: type[Writer], helpers: Path, options: Options) -> str:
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
    imports, functions = needed_from(
        [Path(__file__).with_name("script_helpers.py"), helpers], start + body
    )
    start += "\n" * bool(start)
    # Python takes "coding:" in either of the first two lines for the file's encoding.
    first, _, notes = request["comment"].partition("\n")
    return f"{first}\n#\n{notes}{imports}\n{start}{functions}{body}"

"""Answers `--export`: a case's scripts, and what a bug report says in the runtime's own terms."""

import ast
import sys
from collections.abc import Iterator

from gpufuzz.core.brief import can_be_brief, write_brief_script
from gpufuzz.core.element_types import ELEMENT_TYPES
from gpufuzz.core.export import write_script
from gpufuzz.core.flow import every_statement, is_op
from gpufuzz.core.protocol import Json
from gpufuzz.core.stream_writer import Options
from gpufuzz.core.writer import Writer

# The reducer tries these, so any other type that is left in a case matters to its bug.
USUAL_TYPES = {"f32", "i32"}
HEADING = "# Written by gpufuzz. It exits with 1 if it sees the bug.\n"


def operator_of(node: ast.BinOp | ast.AugAssign) -> str:
    return ast.unparse(ast.BinOp(ast.Name(""), node.op, ast.Name(""))).strip()


def call_name(node: ast.expr) -> str:
    """Returns the function, method or operator that gives an expression its value, or ""."""
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Subscript(value=ast.Attribute(attr="at")))):
            return f"at[].{node.func.attr}"  # type: ignore[attr-defined]
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
        case ast.Call(func=inner) | ast.Attribute(value=inner):
            return call_name(inner)
        case ast.Subscript(value=inner):
            return call_name(inner) or "[]"
        case ast.BinOp():
            return operator_of(node)
        case ast.Compare(ops=ops):
            return ast.unparse(ast.Compare(ast.Name(""), ops[:1], [ast.Name("")])).strip()
        case ast.UnaryOp(op=op):
            return ast.unparse(ast.UnaryOp(op, ast.Name("x")))
    return ""


def calls_of(statement: ast.AST, results: set[str]) -> Iterator[str]:
    """Yields what a statement calls to make or to change one of the `results`."""

    def mentions(node: ast.AST) -> bool:
        return any(isinstance(each, ast.Name) and each.id in results for each in ast.walk(node))

    match statement:
        case ast.Assign(targets=[ast.Subscript(value=target)]) if mentions(target):
            yield "[] ="
        case ast.Assign(targets=[target], value=value) if mentions(target):
            yield call_name(value)
        case ast.AugAssign(target=target) if mentions(target):
            yield operator_of(statement) + "="
        case ast.Expr(value=ast.Call() as call) if mentions(call):
            yield call_name(call)


def calls_in(writer: Writer) -> list[str]:
    """Returns the distinct calls that compute a program's values, in the order of its source."""
    script = writer.write()
    results = {s["name"] for s in every_statement(writer.flow.statements) if is_op(s)}
    nodes = ast.walk(ast.parse("".join([*script.functions.values(), script.run])))
    statements = sorted((n for n in nodes if isinstance(n, ast.stmt)), key=lambda n: n.lineno)
    names = (name for statement in statements for name in calls_of(statement, results))
    plumbing = {"", "abandon", "record_stream", *script.functions}
    return [name for name in dict.fromkeys(names) if name not in plumbing]


def write_export(request: Json, writer_type: type[Writer], options: Options) -> Json:
    """docs/protocol.md describes the reply."""
    writer = writer_type(request["program"], options)
    if request["brief"] and can_be_brief(request, writer):
        script = write_brief_script(request, writer)
    else:
        script = write_script(request, writer_type, options)
    writer = writer_type(request["program"], options)
    calls = calls_in(writer)
    dtypes = {s["dtype"] for s in writer.flow.inputs}
    return {
        "script": HEADING + script,
        "python": sys.executable,
        "calls": calls,
        "types": sorted(ELEMENT_TYPES[dtype].name for dtype in dtypes - USUAL_TYPES),
        "product": writer.product(),
        "compiler": writer.compiler(),
        "modes": writer.modes(script),
        "environment": writer.environment,
    }

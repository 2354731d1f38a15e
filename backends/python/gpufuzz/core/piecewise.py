"""Runs a function's source one statement at a time, each from a cache of compiled statements.

Compiling a whole program takes about as long as running it, but four of its five statements have
stood in an earlier program.
"""

import functools
import re
import types
from collections.abc import Callable
from typing import Any

from gpufuzz.core.source import INDENT

STATEMENTS_KEPT = 1 << 14  # About 8 MiB.
BETWEEN_STATEMENTS = re.compile(r"\n(?=\S)")


@functools.lru_cache(STATEMENTS_KEPT)
def code_of(statement: str) -> types.CodeType:
    returned = statement.removeprefix("return ")
    return compile(returned, "<string>", "exec" if returned == statement else "eval")


def piecewise(source: str, names: dict[str, Any]) -> Callable[..., Any]:
    """Returns what stands for the function, whose only `return` is its last statement."""
    heading, *statements = BETWEEN_STATEMENTS.split(source.replace("\n" + INDENT, "\n"))
    parameters = re.findall(r"\w+", heading.partition("(")[2])
    *steps, result = map(code_of, statements)

    def function(*arguments: object) -> Any:
        variables = names.copy()
        variables.update(zip(parameters, arguments, strict=True))
        try:
            for step in steps:
                exec(step, variables)
            return eval(result, variables)
        finally:
            variables.clear()  # An inner function would keep them in a cycle.

    return function

"""Writes programs for JAX: fused ops under jax.jit, and the others op by op."""

from gpufuzz.core.element_types import is_widened_on_host
from gpufuzz.core.flow import every_statement, has_hint, is_op
from gpufuzz.core.protocol import Json
from gpufuzz.core.regions import Region
from gpufuzz.core.stream_writer import Options
from gpufuzz.core.writer import Writer, names_text
from gpufuzz.jax.calls import CALLS

MEBIBYTE = 1 << 20
PRODUCTS = ("matmul", "row_products", "conv1d", "conv2d")


def narrowed(s: Json) -> str:
    """Returns an expression for an input's NumPy array in the input's own type."""
    return f"{s['name']}" + '.astype("bfloat16")' * is_widened_on_host(s["dtype"])


class JaxWriter(Writer):
    calls = CALLS
    scribble = 'jax.device_put(np.full({size}, {byte}, "uint8"))'
    to_host = 'jax.device_put({x}, memory_of("pinned_host"))'
    to_device = 'jax.device_put({x}, memory_of("device"))'
    environment = "import jax\njax.print_environment_info()"

    @classmethod
    def declared(cls, options: Options) -> Json:
        declared: Json = CALLS.declared() | {
            "name": f"jax:{options.device}",
            "hints": ["fused", "donated", *CALLS.hints()],
            "wide_sums": PRODUCTS,
            "flush_to_zero": True,
            "reassociates": True,
            # XLA divides and takes roots approximately, and inverts a constant divisor.
            "ulps": {"div": 2.5, "sqrt": 2.5},
            "rounds": 8,
            "pack": 80,
            "run_seconds": 300,
            "gpu_jobs": 16,
        }
        if options.on_gpu:
            declared["keeps_memory"] = True
            # XLA turns the product of a matrix and a vector into a multiplication and a sum.
            declared["rounded_products"] = True
            declared["hints"].append("pinned")
            declared["stress"].append("evict")
            declared |= {"driver_stress": ["stall", "poison"], "footprint": 1024 * MEBIBYTE}
        return declared

    def preamble(self) -> str:
        text = 'jax.config.update("jax_enable_x64", True)\n'
        if any(s["op"] in PRODUCTS for s in every_statement(self.flow.statements)):
            text += 'jax.config.update("jax_default_matmul_precision", "highest")\n'
        if self.options.on_gpu:
            return text + 'os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"\n'
        return text + 'jax.config.update("jax_platforms", "cpu")\n'

    def fields(self, s: Json) -> Json:
        space = ', memory_of("device")' * has_hint(s, "pinned")
        return super().fields(s) | {
            "reduce": s.get("with", "").replace("add", "sum"),
            "space": space,
            "narrowed": narrowed(s),
        }

    def product(self) -> str:
        return "JAX"

    def compiler(self) -> str:
        return "jax.jit" * bool(self.functions)

    def literal(self, s: Json, fields: Json) -> str:
        return f"jnp.array({fields['values']}, {CALLS.dtypes[s['dtype']]})"

    def host_array(self, s: Json) -> str:
        return self.to_host.format(x=narrowed(s)) if has_hint(s, "pinned") else narrowed(s)

    def kind_of(self, s: Json) -> str:
        ops = [each for each in every_statement([s]) if is_op(each)]
        if ops and all(has_hint(each, "fused") for each in ops):
            return "compiled"
        return "gradient" if s["op"] == "gradient" else ""

    def finish_region(
        self, region: Region, name: str, text: str, arguments: list[str]
    ) -> tuple[str, str]:
        donated = [i for i, argument in enumerate(arguments) if self.may_donate(argument, region)]
        for i in donated:
            del self.stream_of[arguments[i]]  # It is of no further use, not even to evict.
        option = f", donate_argnums={donated}" * bool(donated)
        return f"{text}{name} = jax.jit({name}{option})\n", f"{name}({names_text(arguments)})"

    def may_donate(self, name: str, region: Region) -> bool:
        """An op outside the region could return the input itself, so none may read it."""
        first = region.body[0]["first"]
        earlier = [s for s in self.flow.statements if s["last"] < first]
        unread = all(name not in self.flow.reads(s) for s in earlier)
        value = self.flow.values[name]
        if name in self.flow.on_host:
            return False
        given = value["op"] == "input" and value["name"] == name and has_hint(value, "donated")
        return (
            given and unread and self.depth == 0 and not self.flow.is_needed(name, region.body[-1])
        )

    def write_fused_loop(self, s: Json, stream: int) -> None:
        with self.source.block("def step(_, carried):"):
            self.source.add(f"[{names_text(s['parameters'])}] = carried")
            self.write_fused_pass(s, stream)
            self.source.add(f"return [{names_text(s['yields'])}]")
        start = names_text(s["args"])
        self.source.add(
            f"[{names_text(s['results'])}] = lax.fori_loop(0, {s['passes']}, step, [{start}])"
        )
        self.bind_carried(s, s["results"], self.streams)

    def gradients(self, statements: list[Json], stream: int) -> None:
        """jax.grad takes a function, so the ops from the input to the objective are repeated."""
        for s in statements:
            fused = has_hint(s, "fused")
            if not fused:
                self.prepare([s], self.flow.reads(s), stream)
            x = s["args"][1]
            self.write_objective(s, [x])
            self.source.add(f"{s['name']} = jax.grad(objective)({x})")
            self.memory.allocate(s["name"], {stream}, self.depth)
            if not fused:
                self.publish(s["name"], stream)

    def finish(self, outputs: list[str]) -> None:
        waits = any(s.get("via") == "async" for s in self.flow.statements)
        text = "np.asarray({})" if waits else "{}"
        widened = text + '.view("bfloat16").astype("float32")'
        outputs = [self.as_numpy(name, text, widened) for name in outputs]
        self.source.add(f"return [{names_text(outputs)}]")

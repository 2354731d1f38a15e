"""Which values share memory, and so when one of them may be overwritten."""

import dataclasses

from gpufuzz.core.flow import Flow
from gpufuzz.core.protocol import Json


@dataclasses.dataclass(eq=False)
class Block:
    """A piece of device memory, or several that cannot be told apart."""

    owners: set[int]  # The streams on which it may have been allocated.
    depth: int  # Of loops, where it was made.
    names: list[str] = dataclasses.field(default_factory=list)
    users: set[int] = dataclasses.field(default_factory=set)  # The streams that have touched it.
    unsettled: set[int] = dataclasses.field(default_factory=set)  # Users unknown to the owners.
    frozen: bool = False  # Something else may still look at it.


class Memory:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.blocks: dict[str, Block] = {}
        self.repeating: set[str] = set()  # Several of their elements may lie at one address.

    def allocate(self, name: str, owners: set[int], depth: int, frozen: bool = False) -> None:
        self.blocks[name] = Block(set(owners), depth, [name], set(owners), frozen=frozen)

    def share(self, name: str, other: str, stream: int) -> None:
        """Where a view is not possible after all, the runtime makes a copy on `stream`."""
        block = self.blocks[name] = self.blocks[other]
        block.names.append(name)
        block.owners.add(stream)
        if other in self.repeating:
            self.repeating.add(name)

    def overlap(self, name: str, other: str) -> bool:
        return self.blocks[name] is self.blocks[other]

    def freeze(self, names: list[str]) -> None:
        for name in names:
            self.blocks[name].frozen = True

    def is_last_use(self, name: str, s: Json, depth: int) -> bool:
        """Whether nothing reads the memory of `name` after statement `s`, by any name."""
        block = self.blocks[name]
        needed = any(self.flow.is_needed(each, s) for each in block.names)
        return not (needed or block.frozen or block.depth != depth)

    def may_overwrite(self, name: str, s: Json, stream: int, depth: int) -> bool:
        alone = self.blocks[name].users == {stream} and name not in self.repeating
        return alone and self.is_last_use(name, s, depth)

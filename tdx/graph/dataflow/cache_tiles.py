"""Deciding which nodes share their outer loops, and in tiles of what size.

They do if the time saved, by keeping intermediates in a nearer cache, is more than the time lost,
by reading again for each tile the operands that the shared loops do not move through.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from math import ceil, prod
from typing import cast

from xdsl.ir import Operation

from tdx.graph.dataflow.chains import Chain
from tdx.graph.dataflow.nodes import Array, Node
from tdx.graph.dataflow.shared_loops import SharedLoops, alone, joined, tiles
from tdx.planning.cpu.machine import CacheShare
from tdx.xdsl_gaps.notes import with_note

_MOST_CHAINS = 12
_CACHE_SHARE = 0.6
"""Of a cache that a tile's largest intermediate may fill. The rest is for what streams through."""
_HIDING_LENGTH = 32
"""A product whose sums are no longer than this waits for all of its memory traffic."""
_LOSS_CYCLES = 0.001
"""For each iteration, as smaller ops have more partial blocks. It is about 2% of a product."""
_LEAST_ROWS = 16
"""With fewer in a tile, a product would spend its time on partial register blocks and packing."""


@dataclass(frozen=True)
class _Option:
    gain_cycles: float
    chains: int
    loops: list[SharedLoops]


def longest_row_bytes(caches: Sequence[CacheShare]) -> float:
    """Of an intermediate that is to stay in the nearest cache that tiles are made for."""
    return _CACHE_SHARE * (caches[1:] or caches)[0].capacity_bytes / (2 * _LEAST_ROWS)


def tile_for_caches(
    steps: Sequence[Chain | Operation], caches: Sequence[CacheShare], threads: int
) -> Iterator[Node | SharedLoops | Operation]:
    """The nearest cache is left to each node's own tiling, unless it is the only one."""
    nodes = [node for step in steps if isinstance(step, tuple) for node in step]
    tiler = _Tiler(
        Counter(a.array for n in nodes for a in n.accesses), caches[1:] or caches, threads
    )
    # From the last step back: the most that can be gained from each on, and how that starts.
    gains, choices = [0.0] * (len(steps) + 1), dict[int, int]()
    known: dict[Hashable, list[tuple[float, int]]] = {}
    for start in reversed(range(len(steps))):
        gains[start], window = gains[start + 1], steps[start : start + _MOST_CHAINS]
        if (key := tiler.structure(window)) not in known:
            known[key] = [(option.gain_cycles, option.chains) for option in tiler.options(window)]
        for number, (gain, count) in enumerate(known[key]):
            if gain + gains[start + count] > gains[start]:
                gains[start], choices[start] = gain + gains[start + count], number
    position = 0
    while position < len(steps):
        step = steps[position]
        if position not in choices:
            yield from step if isinstance(step, tuple) else [step]
            position += 1
            continue
        options = tiler.options(steps[position : position + _MOST_CHAINS])
        option = next(islice(options, choices[position], None))
        for loop in option.loops:
            yield from [_noted(loop)] if loop.depth else loop.nodes
        position += option.chains


def _noted(loop: SharedLoops) -> SharedLoops:
    kib = max(array.size_bytes for array in loop.local) / 1024
    note = (
        f"it runs in each of {prod(loop.extents)} tiles of a loop that it shares with its "
        f"neighbours, so that their largest intermediate is {kib:.0f} KiB"
    )
    nodes = (replace(node, location=with_note(node.location, note)) for node in loop.nodes)
    return replace(loop, nodes=tuple(nodes))


@dataclass(frozen=True)
class _Tiler:
    uses: Counter[Array]
    caches: Sequence[CacheShare]
    threads: int

    def structure(self, steps: Sequence[Chain | Operation]) -> Hashable:
        """All that `options` looks at, so that a network's repeated layers are weighed once."""
        numbers: dict[Array, int] = {}
        nodes = tuple(
            (
                position,
                node.extents,
                len(node.inputs),
                *((numbers.setdefault(a.array, len(numbers)), *a[1:]) for a in node.accesses),
            )
            for position, step in enumerate(takewhile(lambda s: isinstance(s, tuple), steps))
            for node in cast(Chain, step)
        )
        return nodes, *(
            (a.shape, a.size_bytes, a.constant, a.in_memory, a.is_temporary and self.uses[a])
            for a in numbers
        )

    def options(self, steps: Sequence[Chain | Operation]) -> Iterator[_Option]:
        """The ways to run the first few steps together."""
        group: SharedLoops | None = None
        passes: dict[Array, list[float]] = {}
        for count, chain in enumerate(steps, 1):
            if isinstance(chain, Operation) or chain[-1].output.array.constant:
                return
            for array in dict.fromkeys(access.array for node in chain for access in node.accesses):
                passes.setdefault(array, []).append(_exposed_share(chain))
            if group is None and not self._cycles_per_byte(chain[-1].output.array.size_bytes):
                return
            if (group := joined(group, alone(chain)) if group else alone(chain)) is None:
                return
            inside = Counter(access.array for node in group.nodes for access in node.accesses)
            local = [a for a in group.outputs if a.is_temporary and inside[a] == self.uses[a]]
            # An array that only one chain uses is its accumulators, which stay in registers.
            passed = {array: sum(passes[array]) for array in local if len(passes[array]) > 1}
            most = sum(
                n * a.size_bytes * self._cycles_per_byte(a.size_bytes) for a, n in passed.items()
            )
            is_hopeful = most > _LOSS_CYCLES * sum(node.iterations for node in group.nodes)
            for cache in self.caches if is_hopeful else ():
                largest = max(array.size_bytes for array in passed)
                for each in (group, group.interchanged())[: 1 + (group.depth > 1)]:
                    if loops := self._tiled(replace(each, local=frozenset(local)), largest, cache):
                        yield _Option(self._gain_cycles(loops[0], passed), count, loops)

    def _tiled(self, group: SharedLoops, size_bytes: float, cache: CacheShare) -> list[SharedLoops]:
        """A loop of whole tiles that fit `cache`, and one for what is left over."""
        extents, room = group.extents, _CACHE_SHARE * cache.capacity_bytes
        fitting = (n for n in range(group.depth) if size_bytes / prod(extents[: n + 1]) <= room)
        if size_bytes <= room or (loop := next(fitting, None)) is None:
            return []
        if _slices_weights(group, loop):
            return []
        extent, around = extents[loop], prod(extents[:loop])
        most = int(room * around * extent / size_bytes)
        if most * prod(extents[loop + 1 :]) < _LEAST_ROWS and _has_rows(group, loop):
            return []

        def waste(size: int) -> tuple[float, int]:
            """The share of time that threads idle, and the price of code for a partial tile."""
            count = around * (extent // size)
            busy = count / self.threads / ceil(count / self.threads)
            return round(1 - busy, 1) + 0.1 * bool(extent % size), -size

        counts = range(ceil(extent / most), min(extent, 2 * ceil(extent / most)) + 1)
        size = min((ceil(extent / count) for count in counts), key=waste)
        whole, rest = divmod(extent, size)
        parts = [(0, whole, size), (whole * size, 1, rest)]
        return [tiles(group, loop, *part) for part in parts if part[-1]]

    def _gain_cycles(self, loop: SharedLoops, passed: dict[Array, float]) -> float:
        count, cost = prod(loop.extents), self._cycles_per_byte
        tile_bytes = max(array.size_bytes for array in loop.local)
        saved = sum(
            times * array.size_bytes * (cost(array.size_bytes) - cost(tile_bytes))
            for array, times in passed.items()
        )
        lost = 0.0
        for node in loop.nodes:
            for access in (a for a in node.loads if a.array not in loop.local):
                moving = [e if s else 1 for e, s in zip(node.extents, access.strides, strict=True)]
                item_bytes = access.array.size_bytes / access.array.size
                each = item_bytes * min(access.array.size, prod(moving[loop.depth :]))
                lost += each * (count - prod(moving[: loop.depth])) * cost(each + tile_bytes, 1)
        work = sum(node.iterations for node in loop.nodes)
        return saved - lost - _LOSS_CYCLES * work

    def _cycles_per_byte(self, size_bytes: float, share: float = _CACHE_SHARE) -> float:
        """To bring data of this size from where it stays."""
        too_small = [cache for cache in self.caches if size_bytes > share * cache.capacity_bytes]
        return 1 / too_small[-1].refill_bytes_per_cycle if too_small else 0


def _has_rows(group: SharedLoops, loop: int) -> bool:
    """Whether a reduction reads the same operand again in each iteration of `loop`."""
    loads = (access for node in group.nodes if node.reduction_loops for access in node.loads)
    return any(any(access.strides) and not access.strides[loop] for access in loads)


def _slices_weights(group: SharedLoops, loop: int) -> bool:
    """A reduction that gets another part of a constant in each tile could not pack it ahead."""
    loads = (access for node in group.nodes if node.reduction_loops for access in node.loads)
    return any(access.array.constant and any(access.strides[: loop + 1]) for access in loads)


def _exposed_share(chain: Chain) -> float:
    """Of its memory traffic. The longer its sums, the more of that hides behind arithmetic."""
    reuses = (
        prod(node.extents[loop] for loop in node.reduction_loops)
        for node in chain
        if len(node.loads) > 1 and not any(map(node.is_injective, node.loads))
    )
    return min(1, _HIDING_LENGTH / max(reuses, default=1))

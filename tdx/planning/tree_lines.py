"""A bound schedule tree as indented text, for `tdx explain`."""

from collections.abc import Iterator

from tdx.interfaces.schedule import ScheduleTree, Split
from tdx.interfaces.tree import Guard, Loop, Parallel
from tdx.loops.bound_tree import BoundMicroKernel, BoundStages, BoundStorage, TileStage
from tdx.loops.stages import NestTransform, Stage


def tree_lines(node: ScheduleTree | None) -> Iterator[str]:
    """One line for each node and each loop over register blocks, in the order that they run."""
    match node:
        case Loop():
            yield f"for d{node.loop} by {node.step}" + (node.level and f" ({node.level})")
            yield from _indented(node.body)
        case Parallel():
            yield f"{node.kind} over {', '.join(map(_split, node.splits))}"
            yield from _indented(node.body)
        case Guard():
            yield f"if d{node.loop} has at most {node.at_most} iterations"
            yield from _indented(node.then)
            yield "otherwise"
            yield from _indented(node.otherwise)
        case BoundStorage():
            space = "" if node.memory_space is None else f" in memory space {node.memory_space}"
            yield from (f'allocate "{b.name}": {b.type}{space}' for b in node.buffers)
            yield from tree_lines(node.body)
        case BoundStages():
            yield from _stages(node)
        case _:
            assert isinstance(node, BoundMicroKernel)
            yield from _micro_kernel(node)


def block_loops(node: BoundMicroKernel, parallel: bool) -> list[tuple[int, int]]:
    """The parallel or the sequential loops that take several register blocks, with their steps."""
    site, sizes = node.site, node.block.sizes
    return [
        (loop, sizes[loop])
        for loop in node.order
        if site.tile.parallel[loop] == parallel
        if (site.bounds[loop] or sizes[loop] + 1) > sizes[loop]
    ]


def _indented(node: ScheduleTree | None) -> Iterator[str]:
    return (f"  {line}" for line in tree_lines(node))


def _split(split: Split) -> str:
    size = f"in {split.parts} parts" if split.size is None else f"by {split.size}"
    return f"d{split.loop} {size}"


def _stages(node: BoundStages) -> Iterator[str]:
    def stage_lines(stage: Stage) -> Iterator[str]:
        buffer = node.filled_ahead(stage)
        yield f'  stage "{stage.name}"' + (f", once, into {buffer.type}" if buffer else "")
        yield from (f"  {line}" for line in _indented(node.schedule_of(stage)))

    assert isinstance(node.transform, NestTransform)
    yield node.transform.summary()
    for stage in node.rewrite.before:
        yield from stage_lines(stage)
    yield from (_indented if node.rewrite.after else tree_lines)(node.body)
    for stage in node.rewrite.after:
        yield from stage_lines(stage)


def _micro_kernel(node: BoundMicroKernel) -> Iterator[str]:
    block = node.block
    outer = block_loops(node, parallel=True)
    loops, indent = [*outer, *block_loops(node, parallel=False)], "  " * len(outer)
    headers = [f"{'  ' * depth}for d{loop} by {step}" for depth, (loop, step) in enumerate(loops)]
    yield from headers[: len(outer)]
    yield from (indent + line for line in _tile_stage(node, node.fill, "first"))
    yield from headers[len(outer) :]
    sizes = " ".join(f"d{loop}={size}" for loop, size in enumerate(block.sizes) if size > 1)
    vectors = (
        "" if block.vector_loop is None else f", {block.lanes} lanes along d{block.vector_loop}"
    )
    if node.lookahead is not None:
        ahead = node.lookahead.panels_ahead
        panel = "the next panel" if ahead == 1 else f"the panel {ahead} ahead"
        yield f"{'  ' * len(loops)}prefetch from {panel} of operand {node.prefetch}"
    yield f"{'  ' * len(loops)}registers {sizes or 'for one iteration'}{vectors}"
    yield from (indent + line for line in _tile_stage(node, node.epilogue, "last"))


def _tile_stage(node: BoundMicroKernel, stage: TileStage | None, which: str) -> Iterator[str]:
    if stage is None:
        return
    site = node.site
    tiled = ", ".join(f"d{n}" for n in sorted(site.tiled) if not site.nest.parallel[n])
    heading = f'stage "{stage.name}"' + (tiled and f", in the {which} tile of {tiled}")
    if stage.not_in_registers is None:
        yield f"{heading}, in registers"
    else:
        yield f"{heading}, through memory, as {stage.not_in_registers}"
        yield from _indented(stage.schedule)

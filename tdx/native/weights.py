"""Taking constants out of a module, so that neither upstream MLIR nor LLVM ever reads them.

Each becomes a view into one array of bytes, which the assembler includes from a file. Prepared
constants go in a second array, of zeros, so that their size is no concern of the linker's either.
"""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from xdsl.dialects import arith, bufferization, memref
from xdsl.dialects.builtin import (
    CompileTimeFixedBitwidthType,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IndexType,
    MemRefType,
    ModuleOp,
    StringAttr,
    UnitAttr,
    i1,
    i8,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.graph.arrays import (
    ALIGNMENT_BYTES,
    Array,
    ArrayBuilder,
    array_of,
    dense_memref,
    is_plain_tensor,
    size_bytes,
)
from tdx.xdsl_gaps.resources import constant_bytes, is_splat

WEIGHTS, PREPARED = "tdx_weights", "tdx_prepared"


@dataclass
class Weights:
    """What a module's two arrays hold."""

    pieces: list[tuple[int, Attribute, Array]] = field(
        default_factory=list[tuple[int, Attribute, Array]]
    )
    """Each constant's offset, value and type."""
    size_bytes: int = 0
    prepared_bytes: int = 0

    def write(self, path: Path, big_endian: bool) -> None:
        with path.open("wb") as stream:
            for offset, value, type in self.pieces:
                data = np.frombuffer(constant_bytes(value), np.uint8)
                if type.element_type == i1:
                    data = data & 1
                if big_endian and data.size:
                    data = data.reshape(-1, _word_bytes(type))[:, ::-1].copy()
                stream.seek(offset)
                stream.write(data.data)
            stream.truncate(self.size_bytes)

    def assembly(self, file_name: str, is_large: bool, macros: Collection[str]) -> str:
        """LLVM IR that defines the arrays, given the name of the file that `write` makes."""
        quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(file_name))
        large, prefix = "l" * is_large, ""
        read_only, zeros = (
            f'.{large}rodata, "a{large}", %progbits',
            f'.{large}bss, "aw{large}", %nobits',
        )
        if "__MACH__" in macros:
            read_only, zeros, prefix = "__TEXT,__const", "__DATA,__bss,zerofill", "_"
        arrays = [
            (prefix + WEIGHTS, self.size_bytes, read_only, f'.incbin "{quoted}"'),
            (prefix + PREPARED, self.prepared_bytes, zeros, f".zero {self.prepared_bytes}"),
        ]
        lines = [
            line
            for name, total, section, contents in arrays
            if total
            for line in (
                f".pushsection {section}",
                f".balign {ALIGNMENT_BYTES}",
                f"{name}:",
                contents,
                ".popsection",
            )
        ]
        escaped = (line.replace("\\", "\\5C").replace('"', "\\22") for line in lines)
        return "".join(f'module asm "{line}"\n' for line in escaped)


def _word_bytes(type: Array) -> int:
    parts = 2 if type.element_type.name == "complex" else 1
    return size_bytes(type) // type.element_count() // parts


def take_weights(module: ModuleOp, prepared: Collection[str]) -> Weights:
    """`prepared` names the globals that hold prepared constants."""
    weights = Weights()
    offsets: dict[object, int] = {}
    views: list[tuple[Operation, str, int]] = []

    def place(key: object, value: Attribute, type: Array) -> int:
        if key not in offsets:
            offsets[key] = weights.size_bytes
            weights.pieces.append((weights.size_bytes, value, type))
            weights.size_bytes += _padded(type)
        return offsets[key]

    globals: dict[str, tuple[str, int]] = {}
    for op in [op for op in module.ops if isinstance(op, memref.GlobalOp)]:
        name, value = op.sym_name.data, op.initial_value
        if name in prepared:
            globals[name] = PREPARED, weights.prepared_bytes
            weights.prepared_bytes += _padded(op.type)
        elif op.constant and op.sym_visibility.data == "private" and _is_weight(value, op.type):
            globals[name] = WEIGHTS, place(id(value), value, op.type)
        if name in globals:
            Rewriter.erase_op(op)
    for op in module.walk():
        if isinstance(op, memref.GetGlobalOp) and op.name_.string_value() in globals:
            views.append((op, *globals[op.name_.string_value()]))
        elif isinstance(op, arith.ConstantOp) and is_plain_tensor(op.result.type):
            value, type = op.properties["value"], array_of(op.result)
            # Upstream folds a splat into the ops that use it, unless they want its buffer.
            if _is_weight(value, type) and (not is_splat(value) or _only_borrowed(op.result)):
                key = value if isinstance(value, DenseResourceAttr) else id(value)
                views.append((op, WEIGHTS, place(key, value, type)))

    types = {
        name: MemRefType(i8, [total])
        for name, total in ((WEIGHTS, weights.size_bytes), (PREPARED, weights.prepared_bytes))
        if total
    }
    for name, type in types.items():
        declaration = memref.GlobalOp.get(StringAttr(name), type, UnitAttr(), StringAttr("public"))
        del declaration.properties["initial_value"]
        Rewriter.insert_op(declaration, InsertPoint.at_start(module.body.block))
    for op, name, offset in views:
        builder, (old,) = ArrayBuilder.before(op), op.results
        whole = builder.result(memref.GetGlobalOp(name, types[name]))
        new = builder.result(
            memref.ViewOp(whole, builder.index(offset), [], dense_memref(array_of(old)))
        )
        if _only_borrowed(old):
            for use in list(old.uses):
                Rewriter.replace_op(use.operation, [], [new])
        elif old.type != new.type:
            new = builder.result(bufferization.ToTensorOp(new, restrict=True))
        Rewriter.replace_op(op, [], [new])
    return weights


def _padded(type: Array) -> int:
    return max(1, -(-size_bytes(type) // ALIGNMENT_BYTES)) * ALIGNMENT_BYTES


def _is_weight(value: Attribute, type: Array) -> bool:
    """Whether the bytes of a constant are laid out as LLVM lays out such an array."""
    element = type.element_type
    if isinstance(type, MemRefType) and type != dense_memref(type):
        return False
    if isinstance(value, DenseIntOrFPElementsAttr) and isinstance(element, IndexType):
        return False
    return (
        isinstance(value, DenseIntOrFPElementsAttr | DenseResourceAttr)
        and isinstance(element, CompileTimeFixedBitwidthType)
        and element.compile_time_size * type.element_count() == size_bytes(type)
    )


def _only_borrowed(value: SSAValue) -> bool:
    return all(
        isinstance(op := use.operation, bufferization.ToBufferOp)
        and "read_only" in op.properties
        and op.results[0].type == dense_memref(array_of(value))
        for use in value.uses
    )

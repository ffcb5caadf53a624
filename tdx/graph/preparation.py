"""The function that computes another's constants, and the code that runs it just once.

    func.func @f(...) {                     func.func @f_once() {
      call @f_once()                          if begin_once(@f_state) {
      %w = memref.get_global @f_constant        call @f_prepare()      // fills @f_constant
      ...                                       end_once(@f_state)
    }                                       } }

Each global that `@f_prepare` fills has the attribute `dlti_target.prepared = @f_prepare`, which
promises that it never changes afterwards.
"""

from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    MemRefType,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    i32,
)
from xdsl.ir import Attribute, Block, Region
from xdsl.rewriter import InsertPoint, Rewriter

from tdx.dialects.dlti_target.annotations import PREPARED
from tdx.graph.arrays import ALIGNMENT_BYTES, ArrayBuilder
from tdx.graph.symbols import Symbols, end_of, target_attributes
from tdx.xdsl_gaps.reader import read_module

BEGIN_ONCE, END_ONCE = "begin_once", "end_once"
_STATE = MemRefType(i32, [])

# The state is 0 at first, 1 while one thread prepares, and 2 afterwards. Other threads wait.
# xDSL has no names for the kinds of atomic_rmw. 6 is maxs.
_ONCE = f"""
func.func private @{BEGIN_ONCE}(%state: memref<i32>) -> i32 {{
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %was = "memref.atomic_rmw"(%one, %state) <{{kind = 6}}> : (i32, memref<i32>) -> i32
  %waited = scf.while (%now = %was) : (i32) -> i32 {{
    %busy = arith.cmpi eq, %now, %one : i32
    scf.condition(%busy) %now : i32
  }} do {{
  ^bb0(%before: i32):
    %now = "memref.atomic_rmw"(%one, %state) <{{kind = 6}}> : (i32, memref<i32>) -> i32
    scf.yield %now : i32
  }}
  func.return %waited : i32
}}
func.func private @{END_ONCE}(%state: memref<i32>) {{
  %two = arith.constant 2 : i32
  %was = "memref.atomic_rmw"(%two, %state) <{{kind = 6}}> : (i32, memref<i32>) -> i32
  func.return
}}
"""


class Preparation:
    """Of one function. The new functions are made when they are first needed."""

    def __init__(self, function: func.FuncOp, symbols: Symbols) -> None:
        self._function, self._symbols = function, symbols
        self._stem = function.sym_name.data
        self.existing = self._find()

    def _find(self) -> func.FuncOp | None:
        # The guard is the first call. Bufferization may have put other ops ahead of it.
        first = next((op for op in self._function.walk() if isinstance(op, func.CallOp)), None)
        name = first.callee.string_value() if first and first.parent_op() is self._function else ""
        once = self._symbols.by_name.get(name)
        calls = [op for op in once.walk() if isinstance(op, func.CallOp)] if once else []
        if len(calls) != 3 or f"_{BEGIN_ONCE}" not in calls[0].callee.string_value():
            return None
        prepare = self._symbols.by_name[calls[1].callee.string_value()]
        return prepare if isinstance(prepare, func.FuncOp) else None

    @property
    def prepare(self) -> func.FuncOp:
        if self.existing is None:
            attributes = target_attributes(self._function)
            self.existing = self._symbols.add_function(f"{self._stem}_prepare", [], attributes)
            call = func.CallOp(self._guard(self.existing).sym_name.data, [], [])
            Rewriter.insert_op(call, InsertPoint.at_start(self._function.body.blocks[0]))
        return self.existing

    def _guard(self, prepare: func.FuncOp) -> func.FuncOp:
        symbols = self._symbols
        # Each function has its own pair, as one with no target would be compiled for this machine.
        begin, end = (symbols.fresh(f"{self._stem}_{role}") for role in (BEGIN_ONCE, END_ONCE))
        for name, op in zip((begin, end), list(read_module(_ONCE).ops), strict=True):
            op.detach()
            op.properties["sym_name"] = StringAttr(name)
            op.attributes |= target_attributes(self._function)
            symbols.add(name, op)
        zero = DenseIntOrFPElementsAttr.from_list(TensorType(i32, []), [0])
        name = symbols.fresh(f"{self._stem}_state")
        symbols.add(name, memref.GlobalOp.get(StringAttr(name), _STATE, zero))
        once = symbols.add_function(f"{self._stem}_once", [], prepare.attributes)
        builder = ArrayBuilder.before(end_of(once))
        state = builder.result(memref.GetGlobalOp(name, _STATE))
        was = builder.result(func.CallOp(begin, [state], [i32]))
        is_first = arith.CmpiOp(was, builder.result(arith.ConstantOp(IntegerAttr(0, i32))), "eq")
        work = [func.CallOp(prepare.sym_name.data, [], []), func.CallOp(end, [state], [])]
        builder.insert(
            scf.IfOp(builder.result(is_first), [], Region(Block([*work, scf.YieldOp()])))
        )
        return once

    def add_global(self, role: str, type: MemRefType[Attribute]) -> memref.GetGlobalOp:
        """A new global for `prepare` to fill. Returns a detached op that gets it."""
        name = self._symbols.fresh(f"{self._stem}_{role}")
        op = memref.GlobalOp.get(StringAttr(name), type, UnitAttr(), alignment=ALIGNMENT_BYTES)
        op.attributes[PREPARED] = SymbolRefAttr(self.prepare.sym_name)
        self._symbols.add(name, op)
        return memref.GetGlobalOp(name, type)

    def fills(self, op: memref.GetGlobalOp) -> bool:
        """Whether `op` gets one of this function's prepared constants."""
        definition = self._symbols.by_name.get(op.name_.string_value())
        filler = None if definition is None else definition.attributes.get(PREPARED)
        return self.existing is not None and filler == SymbolRefAttr(self.existing.sym_name)

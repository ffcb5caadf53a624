"""Giving public functions the signatures that `tdx compile` promises.

    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32>
      ->  func.func @tdx.entry.f(%x: memref<4xf32>, %result: memref<4xf32>)

The caller provides each result whose size is static, and tensor arguments are never written.
A result of run-time size is returned as a buffer.
"""

from dataclasses import replace

from xdsl.dialects import bufferization, func
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, TensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import Rewriter
from xdsl.utils.hints import isa

from tdx.graph.arrays import ArrayBuilder, array_of, dense_memref, is_static
from tdx.graph.hoisting import store
from tdx.graph.operands import is_tensor
from tdx.graph.symbols import Symbols, end_of, target_attributes
from tdx.interfaces.errors import TdxError
from tdx.native.lowering import Entry, public_functions, signature_of
from tdx.scopes.holders import blaming


def add_entries(module: ModuleOp) -> list[Entry]:
    """Wrap each public function, which becomes private under a name that C cannot have."""
    functions, symbols = public_functions(module), Symbols(module.body.block)
    if not functions:
        raise TdxError("the file has no public function")
    entries: list[Entry] = []
    renamed: dict[Attribute, Attribute] = {}
    for function in functions:
        with blaming(function):
            signature = signature_of(function)
            for parameter in signature.arguments:
                if parameter.strides is not None:
                    raise TdxError(f"an argument must be a dense array, not {parameter.mlir_type}")
        arguments = (
            replace(a, written=a.written and a.kind == "memref") for a in signature.arguments
        )
        types = function.function_type.outputs
        outputs = tuple(n for n, t in enumerate(types) if isa(t, TensorType) and is_static(t))
        signature = replace(signature, arguments=tuple(arguments), outputs=outputs)
        name = symbols.fresh(f"tdx.{signature.name}")
        renamed[SymbolRefAttr(function.sym_name)] = SymbolRefAttr(name)
        symbols.by_name[name] = function
        function.sym_name, function.sym_visibility = StringAttr(name), StringAttr("private")
        function.attributes.pop("llvm.emit_c_interface", None)
        entries.append(Entry(_wrap(function, outputs, symbols), signature))
    for op in module.walk():
        for values in (op.properties, op.attributes):
            values |= {
                k: renamed[v]
                for k, v in values.items()
                if isinstance(v, SymbolRefAttr) and v in renamed
            }
    return entries


def _wrap(function: func.FuncOp, outputs: tuple[int, ...], symbols: Symbols) -> str:
    inputs, results = function.function_type.inputs.data, function.function_type.outputs.data
    types = [
        dense_memref(t) if isa(t, TensorType) else t
        for t in (*inputs, *(results[n] for n in outputs))
    ]
    wrapper = symbols.add_function(
        f"{function.sym_name.data}.entry", types, target_attributes(function)
    )
    wrapper.sym_visibility, wrapper.location = None, function.location
    end, given = end_of(wrapper), wrapper.body.block.args
    end.location = function.location
    builder = ArrayBuilder.before(end)
    arguments = [
        builder.result(bufferization.ToTensorOp(value, restrict=True))
        if isa(type, TensorType)
        else value
        for value, type in zip(given, inputs, strict=False)
    ]
    call = builder.insert(func.CallOp(function.sym_name.data, arguments, results))
    destinations = dict(zip(outputs, given[len(inputs) :], strict=True))
    returned: list[SSAValue] = []
    for result in call.results:
        if result.index in destinations:
            store(builder, result, destinations[result.index])
        elif is_tensor(result):
            type = dense_memref(array_of(result))
            returned.append(
                builder.result(
                    bufferization.ToBufferOp.create(operands=[result], result_types=[type])
                )
            )
        else:
            returned.append(result)
    Rewriter.replace_op(end, func.ReturnOp(*returned))
    wrapper.update_function_type()
    return wrapper.sym_name.data

"""The MLIR reader against jaxlib's parser, in the short and the generic syntax.

Set MLIR_FILES to a folder, such as a checkout of StableHLO, to compare its files too.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import modelglass
from support import FIXTURES

mlir = pytest.importorskip("jax.interpreters.mlir")
ir = mlir.ir

TERMINATOR = re.compile(r"\.(return|yield|condition)$")
PATHS = sorted((FIXTURES / "mlir").glob("*.mlir"))
if "MLIR_FILES" in os.environ:
    PATHS += sorted(Path(os.environ["MLIR_FILES"]).rglob("*.mlir"))


def assert_constant(tensor, attribute, context):
    """MLIR prints its own elements as bytes, which do not depend on our decimal parser."""
    shape = tuple(attribute.type.shape)
    assert tensor.shape == shape
    if tensor.dtype == "bool":
        assert tensor.numpy().tolist() == np.array(attribute).reshape(shape).tolist()
    elif 0 < tensor.size < 1 << 22:
        ours = tensor.numpy().tobytes().hex()
        assert ir.Attribute.parse(f'dense<"0x{ours}"> : {attribute.type}', context) == attribute


def assert_complex_constant(tensor, view):
    """The bindings cannot hand out such an attribute, so it is compared as MLIR prints it."""
    ours = f'dense<"0x{tensor.numpy().tobytes().hex()}"> : {view.result.type}'
    printed = str(ir.Module.parse(f"%0 = stablehlo.constant {ours}", view.context))
    assert not tensor.size or re.search(r"dense<.*?>", printed)[0] in str(view)


def assert_block(graph, block, values):
    values |= zip(block.arguments, graph.inputs, strict=True)
    nodes = iter(graph.nodes)
    for view in block.operations:
        operation = view.operation
        operands = [values[operand] for operand in operation.operands]
        if TERMINATOR.search(operation.name):
            assert graph.outputs == operands
            continue
        node = next(nodes)
        assert f"{node.domain}.{node.op}" == operation.name
        assert node.inputs == operands, operation.name
        values |= zip(operation.results, node.outputs, strict=True)
        for result in operation.results:
            if isinstance(result.type, ir.RankedTensorType) and values[result].dtype:
                sizes = tuple(size if size >= 0 else None for size in result.type.shape)
                assert values[result].shape == sizes, operation.name
            assert values[result].dtype or node.domain != "stablehlo"
        if node.op == "constant" and (node.outputs[0].dtype or "").startswith("complex"):
            assert_complex_constant(node.outputs[0].tensor, view)
        elif node.op == "constant" and isinstance(view.attributes["value"], ir.DenseElementsAttr):
            assert_constant(node.outputs[0].tensor, view.attributes["value"], view.context)
        inner = [item for item in node.attributes.values() if isinstance(item, modelglass.Graph)]
        for subgraph, region in zip(inner, operation.regions, strict=False):
            if len(region.blocks) == 1:
                assert_block(subgraph, region.blocks[0], values)
    assert next(nodes, None) is None


def assert_module(text, module):
    with modelglass.open(text.encode(), format="mlir") as model:
        assert [finding for finding in model.findings if finding.severity == "error"] == []
        graphs = {graph.name: graph for graph in model.graphs + model.functions}
        for function in module.body.operations:
            if function.operation.name == "func.func" and len(function.regions[0].blocks) == 1:
                name = ir.StringAttr(function.attributes["sym_name"]).value
                assert_block(graphs[name], function.regions[0].blocks[0], {})


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.name)
def test_a_file_reads_as_mlir_parses_it(path):
    compared = 0
    for text in path.read_text().split("// -----"):
        context = mlir.make_ir_context()
        context.allow_unregistered_dialects = True
        try:
            module = ir.Module.parse(text, context)
        except ir.MLIRError:
            continue
        if "func.func" in str(module):
            assert_module(text, module)
            assert_module(module.operation.get_asm(print_generic_op_form=True), module)
            compared += 1
    if not compared:
        pytest.skip("jaxlib lacks a dialect of this file")

import pytest

import modelglass
from support import FIXTURES, codes

FOLDER = FIXTURES / "mlir"


def function(body, after=""):
    return f"func.func @main(%x: tensor<2xf32>) {{\n{body}\nreturn\n}}\n{after}".encode()


def outline(source):
    with modelglass.open(source) as model:
        assert model.findings == []
        return [
            (node.op, node.scope, [v.shape for v in node.inputs], [v.shape for v in node.outputs])
            for node in model.nodes()
        ], [tensor.tobytes() for tensor in model.tensors.values()]


@pytest.mark.parametrize("name", ["network.mlir", "generic.mlir", "control.mlir"])
def test_comments_spaces_and_windows_line_ends_change_nothing(name):
    content = (FOLDER / name).read_bytes()
    edited = b"\xef\xbb\xbf// {\r\n" + content.replace(b"\n", b'  // %0 = "a" }\r\n\r\n\t')
    assert outline(edited) == outline(content)


def test_both_syntaxes_wire_the_same_graph():
    short, generic = (outline(FOLDER / name)[0] for name in ("network.mlir", "generic.mlir"))
    assert [(op, *rest) for op, _, *rest in short] == [(op, *rest) for op, _, *rest in generic]


def test_locations_give_scopes_and_the_names_of_inputs():
    with modelglass.open(FOLDER / "network.mlir") as model:
        scopes = {node.op: node.scope for node in model.graphs[0].nodes}
        assert (scopes["convolution"], scopes["dot_general"]) == (("features",), ("head",))
        assert [value.name for value in model.graphs[0].inputs] == ["image"]
        assert [graph.name for graph in model.functions] == ["relu", "argmax"]


def test_a_region_takes_the_outer_value_itself():
    with modelglass.open(FOLDER / "control.mlir") as model:
        (tanh,) = [node for node in model.nodes() if node.op == "tanh"]
        assert tanh.inputs == model.graphs[0].inputs


def test_the_first_of_several_results_has_two_names():
    with modelglass.open(
        function('%r:2 = "a.two"() : () -> (f32, f32)\na.use %r, %r#0, %r#1')
    ) as model:
        two, use = model.nodes()
    assert use.inputs == [two.outputs[0], *two.outputs]


def test_a_resource_holds_the_values_of_a_constant():
    constant = "%w = arith.constant dense_resource<w> : tensor<2xi16>"
    resources = '{-# dialect_resources: { builtin: { w: "0x02000000FFFF0201" } } #-}'
    with modelglass.open(function(constant, resources)) as model:
        assert model.tensors["w"].numpy().tolist() == [-1, 258]


def test_a_quantised_constant_has_the_scale_of_its_type():
    constant = (
        '%w = "stablehlo.constant"() {value = dense<[-128, 7]> : tensor<2xi8>} '
        ": () -> tensor<2x!quant.uniform<i8:f32, 0.5:3>>"
    )
    with modelglass.open(function(constant)) as model:
        (tensor,) = model.tensors.values()
        assert tensor.dequantize().tolist() == [-65.5, 2]


@pytest.mark.parametrize("values", ["dense_resource<__elided__>", "dense<[1.0]>", 'dense<"0x00">'])
def test_a_constant_that_lacks_its_values_never_reads_as_zeros(values):
    with modelglass.open(function(f"%w = arith.constant {values} : tensor<2xf32>")) as model:
        (tensor,) = model.tensors.values()
        with pytest.raises(modelglass.FormatError):
            tensor.numpy()


def test_one_value_repeated_over_terabytes_is_not_expanded():
    constant = "%w = arith.constant dense<1.5> : tensor<1000000x1000000xf32>"
    with modelglass.open(function(constant)) as model:
        (tensor,) = model.tensors.values()
        assert tensor[-1, :2].tolist() == [1.5, 1.5]
        with pytest.raises(modelglass.LimitError):
            tensor.numpy()


def test_a_callback_is_code():
    call = "stablehlo.custom_call @xla_python_cpu_callback(%x) : (tensor<2xf32>) -> ()"
    with modelglass.open(function(call)) as model:
        assert [entry.fields["kind"] for entry in model.code] == ["system-op"]


def test_a_cut_file_keeps_the_operations_before_the_cut():
    content = (FOLDER / "network.mlir").read_bytes()
    with modelglass.open(content[: content.index(b"stablehlo.dot_general")]) as model:
        assert "truncated" in codes(model)
        assert "convolution" in [node.op for node in model.nodes()]


@pytest.mark.parametrize(
    "content",
    [
        function("a.b {" * 300_000),
        function("a.b {c = " + "#a.b<c = " * 2000 + "1" + ">" * 2000 + "}"),
        function("a.b {c = #a0}", "\n".join(f"#a{n} = [#a{n + 1}]" for n in range(5000))),
    ],
    ids=["regions", "attributes", "aliases"],
)
def test_deep_nesting_is_refused(content):
    with pytest.raises(modelglass.LimitError, match="nest"):
        modelglass.open(content)


def test_aliases_and_calls_that_double_or_loop_stay_bounded(tmp_path):
    aliases = "\n".join(f"#a{n} = [#a{n + 1}, #a{n + 1}]" for n in range(60))
    body = "a.b {c = #a0} loc(#a0)\ncall @main(%x) : (tensor<2xf32>) -> ()"
    with modelglass.open(function(body, f"{aliases}\n#a60 = #a0")) as model:
        assert modelglass.summarize(model).ops == {"b": 1, "call": 1}

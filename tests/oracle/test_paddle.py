"""The PaddlePaddle reader against the models of Paddle's own vision library."""

import numpy as np
import pytest

import modelglass

paddle = pytest.importorskip("paddle")


@pytest.mark.parametrize("name", ["mobilenet_v3_small", "squeezenet1_0", "resnet18"])
def test_every_parameter_and_op_is_what_paddle_saved(tmp_path, name):
    network = getattr(paddle.vision.models, name)()
    network.eval()
    for tensor in network.state_dict().values():
        tensor.set_value(paddle.rand(tensor.shape))
    paddle.jit.save(
        network, str(tmp_path / name), [paddle.static.InputSpec([-1, 3, -1, -1], name="x")]
    )
    program = paddle.jit.load(str(tmp_path / name)).program()
    saved = [op.name() for op in program.global_block().ops]

    work = []
    for layer in network.sublayers():
        if isinstance(layer, paddle.nn.Conv2D | paddle.nn.Linear):
            layer.register_forward_post_hook(
                lambda layer, _, y: work.append(int(y.size) // y.shape[1] * int(layer.weight.size))
            )
    paddle.disable_static()
    network(paddle.ones([2, 3, 75, 98]))

    with modelglass.open(tmp_path) as model:
        assert model.findings == [] and len(model.tensors) == len(network.state_dict())
        for tensor in network.state_dict().values():
            np.testing.assert_array_equal(model.tensors[tensor.name], tensor.numpy(), strict=True)
        ends = ("builtin.parameter", "pd_op.data", "builtin.shadow_output")
        assert [f"{n.domain}.{n.op}" for n in model.nodes()] == [n for n in saved if n not in ends]
        assert modelglass.summarize(model, shapes={"x": (2, 3, 75, 98)}).macs == sum(work)

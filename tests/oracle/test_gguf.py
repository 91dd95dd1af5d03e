"""Every block type against the gguf package, on random bytes, which reach every code."""

import numpy as np
import pytest

import modelglass

gguf = pytest.importorskip("gguf")

NOT_DECODED_THERE = {"Q8_1", "Q8_K", "Q1_0"}
TYPES = [
    t for t, (n, _) in gguf.GGML_QUANT_SIZES.items() if n > 1 and t.name not in NOT_DECODED_THERE
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", TYPES, ids=lambda kind: kind.name)
def test_blocks_dequantise_to_the_same_numbers(kind, tmp_path):
    shape = (600, 2 * gguf.GGML_QUANT_SIZES[kind][1])
    blocks = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    writer = gguf.GGUFWriter(tmp_path / "m", "llama")
    writer.add_tensor("w", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    expected = gguf.dequantize(blocks, kind)
    with modelglass.open(tmp_path / "m") as model:
        values = model.tensors["w"].numpy()
    finite = np.isfinite(expected)  # A random scale may be NaN or infinite.
    np.testing.assert_array_equal(values[finite], expected[finite], strict=True)
    assert not np.isfinite(values[~finite]).any()

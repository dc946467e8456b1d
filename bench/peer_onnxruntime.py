"""Times ONNX Runtime's WebGPU plug-in, with tensors resident on the GPU. Prints a line of JSON a case.

Its profiler has no GPU events. So this queues n runs and then 2n, reads the output back after each, and takes the
difference, in which the reading cancels.
"""

import os
import statistics
import time
from functools import partial
from importlib.metadata import version
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime as ort
import onnxruntime_ep_webgpu as plugin
import peer
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from peer import Arrays
from shapes import ATTENTION, DEQUANTIZE, MATMUL_SIDE, Q4_BLOCK, Q4_K, Q4_N, Q4_ROWS, ROWS_SHAPE, SWEEP, Attention

LEAST_SECONDS = 0.5
SWEEP_SECONDS = 0.25  # its runs are long beside the host's part, so fewer give a steady figure
RANDOM = np.random.default_rng(0)
PERIOD = 262139  # random values repeat after so many, as wgflash's do: drawing them all takes longer than timing


def random(*shape: int) -> NDArray[Any]:
    return np.resize(RANDOM.standard_normal(PERIOD).astype(np.float16), shape)


def one_node_session(device: Any, node: Any, feeds: Arrays, weights: Arrays) -> Any:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    result_type = TensorProto.FLOAT if node.op_type == "DequantizeLinear" else TensorProto.FLOAT16
    outputs = [helper.make_tensor_value_info(name, result_type, None) for name in node.output]
    initializers = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], node.op_type, inputs, outputs, initializers)
    options = ort.SessionOptions()
    options.log_severity_level = 3
    # A node that the plug-in lacks would otherwise run on the CPU, and make the comparison worthless.
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_provider_for_devices([device], {})
    model = helper.make_model(graph, ir_version=10, opset_imports=opsets)
    return ort.InferenceSession(model.SerializeToString(), options)


def microseconds(device: Any, node: Any, feeds: Arrays, weights: Arrays, least_seconds: float = LEAST_SECONDS) -> float:
    session = one_node_session(device, node, feeds, weights)
    memory = device.memory_info(ort.OrtDeviceMemoryType.DEFAULT)

    def on_gpu(array: NDArray[Any]) -> Any:
        value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype.type, memory_info=memory)
        ort.copy_tensors([ort.OrtValue.ortvalue_from_numpy(array)], [value])
        return value

    results = session.run(None, feeds)
    binding = session.io_binding()
    for name, array in feeds.items():
        if array.dtype == np.int32:
            binding.bind_cpu_input(name, array)
        else:
            binding.bind_ortvalue_input(name, on_gpu(array))
    outputs = [on_gpu(result) for result in results]
    for name, value in zip(node.output, outputs, strict=True):
        binding.bind_ortvalue_output(name, value)
    on_host = ort.OrtValue.ortvalue_from_numpy(results[0])

    def seconds(runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            session.run_with_iobinding(binding)
        ort.copy_tensors(outputs[:1], [on_host])
        return time.perf_counter() - start

    runs = 1
    seconds(runs)  # the first run on these buffers is slow, and would end the doubling early
    while seconds(2 * runs) < least_seconds:
        runs *= 2
    return statistics.median((seconds(2 * runs) - seconds(runs)) / runs * 1e6 for _ in range(3))


def multi_head_attention(heads: int) -> Any:
    return helper.make_node("MultiHeadAttention", [*"qkv"], ["y"], domain="com.microsoft", num_heads=heads)


def attention(device: Any, shape: Attention, least_seconds: float = LEAST_SECONDS) -> float:
    heads = {"q": shape.heads, "k": shape.kv_heads, "v": shape.kv_heads}
    feeds = {name: random(shape.batch, shape.tokens, count * shape.head_dim) for name, count in heads.items()}
    if not shape.causal:
        return microseconds(device, multi_head_attention(shape.heads), feeds, {}, least_seconds)
    feeds["last_key"] = np.full(shape.batch, shape.tokens - 1, np.int32)
    feeds["keys"] = np.full(1, shape.tokens, np.int32)
    node = helper.make_node(
        "GroupQueryAttention",
        ["q", "k", "v", "", "", "last_key", "keys"],
        ["y", "k_cache", "v_cache"],
        domain="com.microsoft",
        num_heads=shape.heads,
        kv_num_heads=shape.kv_heads,
    )
    return microseconds(device, node, feeds, {}, least_seconds)


def matmul(device: Any) -> float:
    a, b = random(MATMUL_SIDE, MATMUL_SIDE), random(MATMUL_SIDE, MATMUL_SIDE)
    return microseconds(device, helper.make_node("MatMul", ["a", "b"], ["y"]), {"a": a}, {"b": b})


def matmul_q4(device: Any, rows: int) -> float:
    blocks = (Q4_N, Q4_K // Q4_BLOCK)
    weights = {"b": RANDOM.integers(0, 256, (*blocks, Q4_BLOCK // 2), np.uint8), "scales": random(*blocks) / 100}
    sizes = {"K": Q4_K, "N": Q4_N, "bits": 4, "block_size": Q4_BLOCK}
    node = helper.make_node("MatMulNBits", ["a", *weights], ["y"], domain="com.microsoft", **sizes)
    return microseconds(device, node, {"a": random(rows, Q4_K)}, weights)


def simple(device: Any, op: str, feeds: Arrays) -> float:
    return microseconds(device, helper.make_node(op, [*feeds], ["y"]), feeds, {})


def dequantize(device: Any, dtype: str, shape: tuple[int, ...], scale_shape: tuple[int, ...]) -> float:
    x, zero_point = (np.asarray(RANDOM.integers(0, 127, size), dtype) for size in (shape, scale_shape))
    scale = np.asarray(RANDOM.random(scale_shape), np.float32)
    return simple(device, "DequantizeLinear", {"x": x, "scale": scale, "zero_point": zero_point})


def headline(device: Any) -> peer.Timers:
    x = random(*ROWS_SHAPE)
    return {
        **{name: partial(attention, device, shape) for name, shape in ATTENTION.items()},
        "matmul": partial(matmul, device),
        **{name: partial(matmul_q4, device, rows) for name, rows in Q4_ROWS.items()},
        "softmax": partial(simple, device, "Softmax", {"x": x}),
        "rms_norm": partial(simple, device, "RMSNormalization", {"x": x, "gain": random(ROWS_SHAPE[1])}),
        "add": partial(simple, device, "Add", {"a": x, "b": x[::-1].copy()}),
        **{name: partial(dequantize, device, *case) for name, case in DEQUANTIZE.items()},
    }


def sweep(device: Any) -> peer.Timers:
    return {name: partial(attention, device, shape, SWEEP_SECONDS) for name, shape in SWEEP.items()}


def compute(device: Any, inputs: Arrays) -> NDArray[Any]:
    if "a" in inputs:
        feeds, weights = {"a": inputs["a"]}, {"b": inputs["b"].T.copy()}
        session = one_node_session(device, helper.make_node("MatMul", ["a", "b"], ["y"]), feeds, weights)
        return np.asarray(session.run(None, feeds)[0])
    batch, tokens, heads, _ = shape = inputs["q"].shape
    feeds = {name: array.reshape(batch, tokens, -1) for name, array in inputs.items()}
    session = one_node_session(device, multi_head_attention(heads), feeds, {})
    return np.asarray(session.run(None, feeds)[0]).reshape(shape)


def versions() -> str:
    return f"ONNX Runtime {ort.__version__} with its WebGPU plug-in {version('onnxruntime-ep-webgpu')}"


def main() -> None:
    ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    device = next(device for device in ort.get_ep_devices() if device.ep_name == plugin.get_ep_name())
    suites = {"headline": partial(headline, device), "sweep": partial(sweep, device)}
    peer.main(versions, suites, partial(compute, device))


if __name__ == "__main__":
    main()

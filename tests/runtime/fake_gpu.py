"""Stand-ins for a GPU: the CUDA driver on host memory, and TensorRT on ONNX Runtime."""

import ctypes
import json
import shutil
import sys
from enum import IntEnum
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime

from leafedge.runtime.backends import cuda
from leafedge.runtime.backends import tensorrt_engine as jetson

DataType = IntEnum("DataType", {"FLOAT": 0, "HALF": 1, "INT32": 3, "UINT8": 5})
LayerType = IntEnum("LayerType", ["CAST", "CONSTANT", "IDENTITY", "ELEMENTWISE"])
TensorIOMode = IntEnum("TensorIOMode", {"INPUT": 1, "OUTPUT": 2})
_DTYPES = {"tensor(float)": DataType.FLOAT, "tensor(uint8)": DataType.UINT8}


class Driver:
    """Copies are queued, as on a stream, and happen only when something waits for them."""

    WITHOUT_EFFECT = (
        "cuInit",
        "cuDeviceGet",
        "cuDeviceGetAttribute",
        "cuDevicePrimaryCtxRetain",
        "cuCtxSetCurrent",
        "cuStreamCreate",
        "cuStreamDestroy_v2",
        "cuMemFreeHost",
        "cuMemFree_v2",
    )

    def __init__(self):
        self.memory, self.queue = [], []

    def __getattr__(self, name):
        assert name in self.WITHOUT_EFFECT
        return lambda *_: 0

    def cuDeviceGetName(self, name, length, device):
        name.value = b"Orin"

    def cuMemAlloc_v2(self, pointer, size):
        self.memory.append(ctypes.create_string_buffer(size.value))
        pointer._obj.value = ctypes.addressof(self.memory[-1])

    def cuMemcpyHtoDAsync_v2(self, to, source, size, stream):
        self.queue.append(lambda: ctypes.memmove(to.value, source.value, size.value))

    def cuStreamSynchronize(self, stream):
        while self.queue:
            self.queue.pop(0)()

    cuMemAllocHost_v2, cuMemcpyDtoHAsync_v2 = cuMemAlloc_v2, cuMemcpyHtoDAsync_v2


class IExecutionContext:
    def __init__(self, session, driver, overflow):
        self._session, self._driver, self._overflow, self._addresses = session, driver, overflow, {}

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory

    def execute_async_v3(self, stream_handle):
        self._driver.queue.append(self._execute)
        return True

    def _execute(self):
        (image,) = self._session.get_inputs()
        data = ctypes.string_at(self._addresses[image.name], int(np.prod(image.shape)))
        feed = {image.name: np.frombuffer(data, np.uint8).reshape(image.shape)}
        for output, value in zip(
            self._session.get_outputs(), self._session.run(None, feed), strict=True
        ):
            value = value * np.float32("nan") if self._overflow else value
            ctypes.memmove(self._addresses[output.name], value.tobytes(), value.nbytes)


class ICudaEngine:
    def __init__(self, model, driver, overflow):
        session = onnxruntime.InferenceSession(model)
        self._context = IExecutionContext(session, driver, overflow)
        self._tensors = {each.name: each for each in session.get_inputs() + session.get_outputs()}

    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_dtype(self, name):
        return _DTYPES[self._tensors[name].type]

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name == self.get_tensor_name(0) else TensorIOMode.OUTPUT

    def create_execution_context(self):
        return self._context


class IBuilderConfig:
    def __init__(self, default):
        self._flags = {default}

    def set_flag(self, flag):
        self._flags.add(flag)

    def clear_flag(self, flag):
        self._flags.discard(flag)


class ILayer:
    """One ONNX node. Weak typing promises the file's type only for a cast or a constant."""

    def __init__(self, node, types):
        self._node, self._types, self._output_type, self.precision = node, types, None, None
        self.type = LayerType.__members__.get(node.op_type.upper(), LayerType.ELEMENTWISE)
        self.num_inputs, self.num_outputs = len(node.input), len(node.output)

    def get_input(self, index):
        return SimpleNamespace(name=self._node.input[index]) if self._node.input[index] else None

    def get_output(self, index):
        name = self._node.output[index]
        half = DataType.FLOAT if self.type == LayerType.ELEMENTWISE else DataType.HALF
        floats = {onnx.TensorProto.FLOAT: DataType.FLOAT, onnx.TensorProto.FLOAT16: half}
        return SimpleNamespace(name=name, dtype=floats.get(self._types.get(name), DataType.INT32))

    def set_output_type(self, index, dtype):
        self._output_type = dtype


class INetworkDefinition:
    def __init__(self, flags):
        self._flags, self._model, self._layers = flags, None, []

    @property
    def num_layers(self):
        return len(self._layers)

    def get_layer(self, index):
        return self._layers[index]

    def _read(self, model):
        self._model, graph = model, onnx.shape_inference.infer_shapes(model).graph
        types = {v.name: v.type.tensor_type.elem_type for v in (*graph.value_info, *graph.output)}
        types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
        weights = [onnx.helper.make_node("Constant", [], [each.name]) for each in graph.initializer]
        self._layers = [ILayer(node, types) for node in (*weights, *model.graph.node)]

    def _lower_to_fp16(self, obeys):
        """The builder's worst choice: FP16 for each FP32 layer that it is free to change."""
        nodes, make_node = [], onnx.helper.make_node
        for layer in self._layers[len(self._model.graph.initializer) :]:
            node, name = layer._node, layer._node.output[0]
            is_bound = obeys and layer.precision == layer._output_type == DataType.FLOAT
            is_fp32 = layer._types.get(name) == onnx.TensorProto.FLOAT
            assert is_fp32 or not is_bound, f"{name} would lose the speed of FP16"
            nodes.append(node)
            if is_fp32 and not is_bound and layer.type == LayerType.ELEMENTWISE:
                node.output[0] = f"{name}/32"
                nodes += [
                    make_node("Cast", [f"{name}/32"], [f"{name}/16"], to=onnx.TensorProto.FLOAT16),
                    make_node("Cast", [f"{name}/16"], [name], to=onnx.TensorProto.FLOAT),
                ]
        lowered = onnx.GraphProto(node=nodes)
        self._model.graph.ClearField("node")
        self._model.graph.node.extend(lowered.node)


class Builder:
    def __init__(self, trt, logger):
        self._trt = trt

    def create_network(self, flags):
        known = self._trt.NetworkDefinitionCreationFlag
        return INetworkDefinition({flag.name for flag in known if flags >> flag & 1})

    def create_builder_config(self):
        return IBuilderConfig(self._trt.BuilderFlag.TF32)

    def build_serialized_network(self, network, config):
        names = network._flags | {flag.name for flag in config._flags}
        self._trt.builds.append(names)
        is_reduced = "TF32" in names  # only FP32 is built without it
        if "STRONGLY_TYPED" in names:
            is_refused = names & {"FP16", "INT8", "OBEY_PRECISION_CONSTRAINTS"}
        else:
            ops = {node.op_type for node in network._model.graph.node}
            is_refused = "QuantizeLinear" in ops and "INT8" not in names
        if is_refused or (is_reduced and self._trt.lacks_memory):
            return None
        if "FP16" in names:
            network._lower_to_fp16("OBEY_PRECISION_CONSTRAINTS" in names)
        return (b"h" if is_reduced else b"f") + network._model.SerializeToString()


class OnnxParser:
    def __init__(self, major, network, logger):
        self._major, self._network = major, network

    def parse(self, model):
        self._network._read(parsed := onnx.load_from_string(model))
        weights = {tensor.name for tensor in parsed.graph.initializer}
        dequantised = {n.input[0] for n in parsed.graph.node if n.op_type == "DequantizeLinear"}
        return self._major > 8 or not weights & dequantised

    def get_error(self, index):
        return "only activation types allowed as input to this layer"


class Runtime:
    def __init__(self, driver, fp16_overflows, logger):
        self._driver, self._fp16_overflows = driver, fp16_overflows

    def deserialize_cuda_engine(self, serialized_engine):
        overflows = self._fp16_overflows and serialized_engine[:1] == b"h"
        return ICudaEngine(serialized_engine[1:], self._driver, overflows)


class TensorRT:
    """The module, with the flags that its version has. `builds` records each build's flags."""

    TensorIOMode, DataType, LayerType = TensorIOMode, DataType, LayerType
    Logger = type("Logger", (), {"ERROR": 1, "__init__": lambda self, min_severity: None})

    def __init__(self, version, driver, fp16_overflows=False, lacks_memory=False):
        self.__version__, self.builds, self.lacks_memory = version, [], lacks_memory
        self.Builder = partial(Builder, self)
        self.Runtime = partial(Runtime, driver, fp16_overflows)
        major = int(version.split(".")[0])
        self.OnnxParser = partial(OnnxParser, major)
        weak = {"FP16": 0, "INT8": 1, "OBEY_PRECISION_CONSTRAINTS": 9} if major < 11 else {}
        self.BuilderFlag = IntEnum("BuilderFlag", weak | {"TF32": 6})
        network = {"EXPLICIT_BATCH": 0} if major < 11 else {}
        self.NetworkDefinitionCreationFlag = IntEnum(
            "Flag", network | ({"STRONGLY_TYPED": 1} if major > 8 else {})
        )


def install(monkeypatch, version, **faults):
    driver = Driver()
    monkeypatch.setattr(cuda, "load_driver", lambda: driver)
    monkeypatch.setitem(sys.modules, "tensorrt", TensorRT(version, driver, **faults))
    return sys.modules["tensorrt"]


def become_a_jetson(monkeypatch, folder, release):
    file = folder / "nv_tegra_release"
    file.write_text(f"# R{release} (release), REVISION: 4.3, BOARD: generic, EABI: aarch64\n")
    monkeypatch.setattr(jetson, "JETSON_RELEASE", file)


def jetson_bundle(folder):
    """The stored bundle's one ONNX file as each of a Jetson bundle's variants."""
    shutil.copytree(Path(__file__).parents[1] / "fixtures/version-1/bundle", folder)
    document = json.loads((folder / "bundle.json").read_text())
    variant = document["variants"][0] | {"format": "tensorrt", "verified_on_target": False}
    variants = [variant | {"precision": each} for each in ("fp16", "int8", "fp32")]
    document |= {"target": "jetson", "variants": variants}
    (folder / "bundle.json").write_text(json.dumps(document))
    return folder

"""Loads a model file, and selects the runtime and device that execute it."""

import importlib.util
import time
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Protocol

import numpy as np

from harl_core.arrays import FloatArray, ImageArray
from harl_core.assets import get_asset_path
from harl_core.errors import FileFormatError, HarlError
from harl_core.face.reconstruction import POSE_LANDMARKS
from harl_core.native_libraries import wrap_dll_errors
from harl_core.network.devices import DEVICES, Device
from harl_core.network.spec import INPUT_NAMES, SPEC_KEY, NetworkOutput, NetworkSpec

with wrap_dll_errors("ONNX Runtime"):
    import onnxruntime

# The approximate latency of a transfer to and from a GPU. A network with a lower CPU latency stays on the CPU.
_GPU_ROUND_TRIP_S = 0.003


class Runner(Protocol):
    """Executes the network for one face on `device`."""

    device: str

    def __call__(self, eyes: ImageArray, face: ImageArray, landmarks_mm: FloatArray) -> NetworkOutput:
        """Return the outputs for one face's crops and 3D landmarks."""


@dataclass(frozen=True)
class Model:
    """A loaded model file. Calibration profiles identify it by `sha256`."""

    name: str
    sha256: str
    spec: NetworkSpec
    runner: Runner


class OnnxRunner:
    """A `Runner` that uses ONNX Runtime on one CPU thread."""

    device = "cpu"

    def __init__(self, model_bytes: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # further threads busy-wait between frames, for little gain
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(model_bytes, options, providers=["CPUExecutionProvider"])
        self.spec = NetworkSpec.from_json(self._session.get_modelmeta().custom_metadata_map[SPEC_KEY])

    def __call__(self, eyes: ImageArray, face: ImageArray, landmarks_mm: FloatArray) -> NetworkOutput:
        inputs = (eyes[None], face[None], landmarks_mm[None].astype(np.float32))
        outputs = self._session.run(None, dict(zip(INPUT_NAMES, inputs, strict=True)))
        return NetworkOutput(*[output[0] for output in outputs])


def load_model(path: Path | None = None, device: Device = "auto", *, parameter: str = "model") -> Model:
    """Load the ONNX file at `path`, or the shipped model. `device="auto"` selects the device with the lowest latency.

    An error in the file names `parameter`, the caller's name for `path`.

    Raises:
        FileFormatError: The file is not a harl-gaze model.
        HarlError: The file is unreadable, or `device` is unknown or unavailable.
    """
    if device not in DEVICES:
        raise HarlError(f"device must be one of {', '.join(DEVICES)}, got {device!r}.", parameter="device")
    path = path or get_asset_path("compact.onnx")
    try:
        model_bytes = path.read_bytes()
    except OSError as error:
        raise HarlError(
            f"Cannot read the model {path} ({error.strerror}); check the path.", parameter=parameter
        ) from error
    try:
        cpu_runner = OnnxRunner(model_bytes)
    except Exception as error:  # ONNX Runtime's exceptions have no narrower common base class
        message = f"{path} is damaged or not a harl-gaze model; use one made by `harl-gaze train`."
        raise FileFormatError(message, parameter=parameter) from error
    return Model(
        path.name, sha256(model_bytes).hexdigest(), cpu_runner.spec, _select_runner(device, cpu_runner, model_bytes)
    )


def _select_runner(device: Device, cpu_runner: OnnxRunner, model_bytes: bytes) -> Runner:
    if device == "cpu" or (device == "auto" and _measure_latency_s(cpu_runner, cpu_runner.spec) < _GPU_ROUND_TRIP_S):
        return cpu_runner
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        if device == "auto":
            return cpu_runner
        message = f"The {device} device needs PyTorch; install the `gpu` extra, or set device to cpu."
        raise HarlError(message, parameter="device")
    from harl_core.network.torch_runner import TorchRunner, list_gpus, require_device

    if device == "auto":
        runners: list[Runner] = [cpu_runner, *(TorchRunner(model_bytes, cpu_runner.spec, gpu) for gpu in list_gpus())]
        return min(runners, key=lambda runner: _measure_latency_s(runner, cpu_runner.spec))
    require_device(device)
    return TorchRunner(model_bytes, cpu_runner.spec, device)


def _measure_latency_s(runner: Runner, spec: NetworkSpec) -> float:
    eyes = np.zeros((2, *spec.eye.crop.array_shape), np.uint8)
    face = np.zeros(spec.face.crop.array_shape, np.uint8)
    latencies_s = []
    for _ in range(8):
        start_s = time.perf_counter()
        runner(eyes, face, np.zeros((len(POSE_LANDMARKS), 3)))
        latencies_s.append(time.perf_counter() - start_s)
    return min(latencies_s)

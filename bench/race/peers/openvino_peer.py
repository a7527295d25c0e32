"""OpenVINO on a GraphDef, through its C API, in float32 and tuned for latency."""

import ctypes
import os
from pathlib import Path
from typing import Any, Callable

import numpy as np


def prepare(
    model: Path, feeds: dict[str, Any], output: str, threads: int
) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """Returns a function that runs the model, and one that reads the bytes of `output`."""
    libraries = Path(os.environ["RUNNEL_PEERS"], "others", "lib")
    api = ctypes.CDLL(str(next(libraries.glob("libopenvino_c.so*"))))

    def make(function: str, *arguments: Any, after: tuple[bytes, ...] = ()) -> ctypes.c_void_p:
        result = ctypes.c_void_p()
        if getattr(api, function)(*arguments, ctypes.byref(result), *after):
            raise RuntimeError(function + " failed")
        return result

    def view(name: str) -> Any:
        tensor = make("ov_infer_request_get_tensor", request, name.encode())
        data = ctypes.cast(make("ov_tensor_data", tensor), ctypes.POINTER(ctypes.c_uint8))
        return np.ctypeslib.as_array(data, [make("ov_tensor_get_byte_size", tensor).value])

    settings = {
        b"PERFORMANCE_HINT": b"LATENCY",
        b"INFERENCE_PRECISION_HINT": b"f32",
        b"INFERENCE_NUM_THREADS": b"%d" % threads,
    }
    words = tuple(word for setting in settings.items() for word in setting)
    arguments = make("ov_core_create"), bytes(model), b"CPU", ctypes.c_size_t(len(words))
    compiled = make("ov_core_compile_model_from_file", *arguments, after=words)
    request = make("ov_compiled_model_create_infer_request", compiled)
    for name, value in feeds.items():
        view(name)[:] = np.frombuffer(value.tobytes(), np.uint8)
    return lambda: api.ov_infer_request_infer(request), lambda: view(f"{output}:0")

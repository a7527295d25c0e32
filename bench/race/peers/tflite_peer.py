"""TensorFlow Lite with XNNPACK, on a .tflite file, or on what its converter made of a GraphDef.

This calls the extension module behind tf.lite.Interpreter. Importing TensorFlow would take longer
than the timing does, and the public class adds checks in Python that are not the runtime's cost.
"""

import importlib
import sys
import sysconfig
from pathlib import Path
from typing import Any, Callable

_FOLDER = Path(sysconfig.get_path("platlib"), "tensorflow/lite/python/interpreter_wrapper")
_BUILTIN_OPS_WITH_XNNPACK = 1
_MAIN_SUBGRAPH = 0

sys.path.append(str(_FOLDER))
_EXTENSION = importlib.import_module("_pywrap_tensorflow_interpreter_wrapper")


def prepare(
    model: Path, feeds: dict[str, Any], output: str, threads: int
) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """Returns a function that runs the model, and one that reads its result."""
    # Apart from the threads, these are the defaults of tf.lite.Interpreter.
    interpreter = _EXTENSION.CreateWrapperFromFile(
        str(model.with_suffix(".tflite")), _BUILTIN_OPS_WITH_XNNPACK, [], [], False, False,
        threads, False,
    )
    interpreter.AllocateTensors()
    for index, value in zip(interpreter.InputIndices(), feeds.values()):
        interpreter.SetTensor(index, value)
    result = interpreter.OutputIndices()[0]
    return interpreter.Invoke, lambda: interpreter.GetTensor(result, _MAIN_SUBGRAPH)

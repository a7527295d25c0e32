"""TensorFlow Lite with XNNPACK, on the GraphDef as its converter optimises it."""

from pathlib import Path
from typing import Any, Callable

import tensorflow as tf


def prepare(
    model: Path, feeds: dict[str, Any], output: str, threads: int
) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """Returns a function that runs the model, and one that reads its result."""
    converted = model.with_suffix(".tflite")
    if not converted.exists():
        inputs = [name.split(":")[0] for name in feeds]
        converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
            str(model), inputs, [output]
        )
        converted.write_bytes(converter.convert())
    interpreter = tf.lite.Interpreter(str(converted), num_threads=threads)
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), feeds.values()):
        interpreter.set_tensor(detail["index"], value)
    result = interpreter.get_output_details()[0]["index"]
    # The public invoke() adds checks in Python, which are not the runtime's cost.
    return interpreter._interpreter.Invoke, lambda: interpreter.get_tensor(result)

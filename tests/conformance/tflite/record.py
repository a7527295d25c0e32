"""Writes recorded/tflite/, for tests/io/tflite to replay.

The file is a gzipped AttrValue.ListValue with a NameAttrList for each case. Its attrs are `file`,
`feed_names`, `feeds`, `fetches`, `want`, `within` (for each fetch, a difference that is allowed)
and, where a second run gives other answers, `want_again`.
"""

from typing import Any

from tensorflow.core.framework.attr_value_pb2 import AttrValue

from conformance.tflite import arrays, layers, programs, recurrent, unusual
from conformance.tflite.recorder import Recorder


def as_proto(seed: int = 0) -> Any:
    recorder = Recorder(seed)
    for module in [arrays, layers, programs, recurrent, unusual]:
        for family in module.FAMILIES:
            family(recorder)
    return AttrValue.ListValue(func=recorder.cases)

"""Matrix products, and the layers of neural networks with their gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sweep.recipe import Build, Family
from sweep.recipes.types import NUMBERS

if TYPE_CHECKING:
    from sweep.maker import Maker

PRODUCTS, LAYERS = Family("product"), Family("layer")
_CHANNELS = 16


def _image(m: Maker) -> list[int]:
    """The shape of a layer's input."""
    return m.shape(1, *[-1] * (3 if "3D" in m.op_name else 2), _CHANNELS)


def _convolution(m: Maker) -> Any:
    image = _image(m)
    weights = [3] * (len(image) - 2) + [_CHANNELS, 1 if "Depthwise" in m.op_name else _CHANNELS]
    attrs = {"strides": [1] * len(image), "padding": "SAME"}
    if "BackpropFilter" in m.op_name:
        return m.op(m.x(image, -1, 1), weights, m.x(image, -1, 1), **attrs)
    if "BackpropInput" in m.op_name:
        return m.op(image, m.array(weights, -1, 1), m.x(image, -1, 1), **attrs)
    return m.op(m.x(image, -1, 1), m.array(weights, -1, 1), **attrs)


def _without_ties(m: Maker, image: list[int]) -> Any:
    """Integers that differ within each window, since the gradient of a tie is not defined."""
    values = m.array(image, 0, 8, "int32")
    for axis in range(1, len(image) - 1):
        places = m.typed(range(image[axis]), "int32") % 3
        values = 3 * values + places.reshape(-1, *[1] * (len(image) - axis - 1))
    return m.feed(values, m.dtype)


def _pooling(m: Maker) -> Any:
    image = _image(m)
    window = [[1, *[size] * (len(image) - 2), 1] for size in (3, 2)]  # Its sizes and its strides.
    pooled = [1, *(size // 2 for size in image[1:-1]), _CHANNELS]
    if "Grad" not in m.op_name:
        return m.op(m.x(image), *window, "SAME")
    if "Avg" in m.op_name:
        return m.op(image, m.x(pooled), *window, "SAME")
    x = _without_ties(m, image)
    y = m.other_op("MaxPool3D" if "3D" in m.op_name else "MaxPool", m.tf.cast(x, "float32"),
                   *window, "SAME")
    gradient = m.x(image if "GradGrad" in m.op_name else pooled)
    return m.op(x, m.computed(m.tf.cast(y, m.dtype)), gradient, *window, "SAME")


def _batch_norm(is_training: bool) -> Build:
    def build(m: Maker) -> Any:
        def channels(count: int) -> list[Any]:
            return [m.x([_CHANNELS], 1, 2, "float32") for _ in range(count)]

        if "Grad" in m.op_name:
            inputs = [m.x(_image(m)), m.x(_image(m)), *channels(4 if "V3" in m.op_name else 3)]
            return m.op(*inputs, is_training=is_training)[:3]
        return m.op(m.x(_image(m)), *channels(4), is_training=is_training)[0]
    return build


def _lrn_gradient(m: Maker) -> Any:
    x = m.x(_image(m))
    y = m.tf.cast(m.tf.nn.lrn(m.tf.cast(x, "float32")), m.dtype)
    return m.op(m.x(_image(m)), x, m.computed(y))


def _batches(m: Maker, **attrs: Any) -> Any:
    return m.op(m.x([8, -1, -1], -1, 1), m.x([8, -1, -1], -1, 1), **attrs)


PRODUCTS.add("MatMul",
             square=lambda m: m.op(m.x([-1, -1], -1, 1), m.x([-1, -1], -1, 1)),
             weights=lambda m: m.op(m.x([4, m.shape(-1, -1)[0]], -1, 1), m.array([-1, -1], -1, 1)),
             vector=lambda m: m.op(m.x([-1, -1], -1, 1), m.x([m.shape(-1, -1)[0], 1], -1, 1)))
PRODUCTS.add("BatchMatMul BatchMatMulV2", _batches)
PRODUCTS.add("BatchMatMulV2", tiny=lambda m: m.op(m.x([-1, 4, 4]), m.x([-1, 4, 4])))
PRODUCTS.add("BatchMatMulV3", lambda m: _batches(m, Tout=m.dtype), types="Tout")
PRODUCTS.add("Einsum", types=NUMBERS,
             product=lambda m: m.op([m.x([-1, 4, 16], -1, 1)] * 2, "qhd,qgd->qhg"),
             dots=lambda m: m.op([m.x([-1, 64], -1, 1), m.x([-1, 64], -1, 1)], "nd,nd->n"))

_add = LAYERS.add
_add("""Conv2D Conv2DBackpropInput Conv2DBackpropFilter Conv3D Conv3DBackpropInputV2
     Conv3DBackpropFilterV2 DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput
     DepthwiseConv2dNativeBackpropFilter""", _convolution)
_add("""AvgPool AvgPool3D AvgPoolGrad AvgPool3DGrad MaxPool MaxPoolV2 MaxPool3D MaxPoolGrad
     MaxPoolGradV2 MaxPool3DGrad MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3DGradGrad""", _pooling)
_add("""FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 FusedBatchNormGrad FusedBatchNormGradV2
     FusedBatchNormGradV3""", training=_batch_norm(True), inference=_batch_norm(False))
_add("LRN", lambda m: m.op(m.x(_image(m))))
_add("LRNGrad", _lrn_gradient)
_add("Softmax LogSoftmax", long=lambda m: m.op(m.x([-1, 500])), short=lambda m: m.op(m.x([-1, 10])))
_add("SoftmaxCrossEntropyWithLogits", lambda m: m.op(m.x([-1, 100]), m.x([-1, 100], 0, 0.02)))
_add("SparseSoftmaxCrossEntropyWithLogits",
     lambda m: m.op(m.x([-1, 100]), m.indices(m.shape(-1, 100)[:1], 100)))

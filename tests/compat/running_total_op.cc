// An op of one's own, written for TensorFlow's C++ API.
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/register_types.h"
#include "tensorflow/core/framework/shape_inference.h"

using namespace tensorflow;

REGISTER_OP("RunningTotal")
    .Attr("T: {float, int32}")
    .Attr("start: int = 0")
    .Input("values: T")
    .Output("totals: T")
    .SetShapeFn([](::tensorflow::shape_inference::InferenceContext* c) {
      c->set_output(0, c->input(0));
      return OkStatus();
    });

template <typename T>
class RunningTotalOp : public OpKernel {
 public:
  explicit RunningTotalOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, GetNodeAttr(context->def(), "start", &start_));
    OP_REQUIRES(context, start_ >= 0, errors::InvalidArgument("Need start >= 0, got ", start_));
  }

  void Compute(OpKernelContext* context) override {
    const Tensor& values = context->input(0);
    OP_REQUIRES(context, TensorShapeUtils::IsVector(values.shape()),
                errors::InvalidArgument(def().op(), " takes a vector, got ", values.shape()));
    Tensor* totals = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, values.shape(), &totals));
    typename TTypes<T>::ConstVec in = values.vec<T>();
    T total = start_;
    for (int64 i = 0; i < in.size(); ++i) totals->vec<T>()(i) = total += in(i);
  }

 private:
  int32 start_ = 0;
};

#define REGISTER_CPU(T)                                                                   \
  REGISTER_KERNEL_BUILDER(Name("RunningTotal").Device(DEVICE_CPU).TypeConstraint<T>("T"), \
                          RunningTotalOp<T>);
TF_CALL_float(REGISTER_CPU);
TF_CALL_int32(REGISTER_CPU);

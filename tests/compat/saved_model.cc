// Loads a SavedModel with TensorFlow's C++ API, and runs its signature.
#include <iostream>
#include <vector>

#include "tensorflow/cc/saved_model/loader.h"
#include "tensorflow/cc/saved_model/signature_constants.h"
#include "tensorflow/cc/saved_model/tag_constants.h"

namespace tf = tensorflow;

int main(int argc, char** argv) {
  CHECK_EQ(argc, 2) << "usage: saved_model FOLDER";
  tf::SavedModelBundle bundle;
  TF_CHECK_OK(tf::LoadSavedModel(tf::SessionOptions(), tf::RunOptions(), argv[1],
                                 {tf::kSavedModelTagServe}, &bundle));
  const tf::SignatureDef& signature = bundle.GetSignatures().at(tf::kDefaultServingSignatureDefKey);

  tf::Tensor x(tf::DT_FLOAT, tf::TensorShape({1, 2}));
  x.flat<float>().setValues({1, 2});
  std::vector<tf::Tensor> outputs;
  TF_CHECK_OK(bundle.session->Run({{signature.inputs().at("x").name(), x}},
                                  {signature.outputs().at("y").name()}, {}, &outputs));
  std::cout << outputs[0].matrix<float>() << "\n";
}

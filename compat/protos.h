// The messages of graphs, SavedModels and Examples, under TensorFlow's names.
#pragma once

#include "google/protobuf/text_format.h"
#include "runnel/compat/types.h"
#include "runnel/proto/example.pb.h"
#include "runnel/proto/graph.pb.h"
#include "runnel/proto/saved_model.pb.h"

namespace tensorflow {

namespace protobuf = ::google::protobuf;

using runnel::AssetFileDef, runnel::CollectionDef, runnel::MetaGraphDef, runnel::SavedModel;
using runnel::AttrValue, runnel::GraphDef, runnel::NameAttrList, runnel::NodeDef;
using runnel::BytesList, runnel::FloatList, runnel::Int64List;
using runnel::Example, runnel::Feature, runnel::Features;
using runnel::FeatureList, runnel::FeatureLists, runnel::SequenceExample;
using runnel::FunctionDef, runnel::FunctionDefLibrary, runnel::OpDef, runnel::OpList;
using runnel::SaverDef, runnel::SignatureDef, runnel::TensorInfo, runnel::VersionDef;
using runnel::TensorProto, runnel::TensorShapeProto, runnel::TensorShapeProto_Dim;

}  // namespace tensorflow

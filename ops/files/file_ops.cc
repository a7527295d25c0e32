// The ops that read and write files and checkpoints. They state no cost, so the executor takes them
// for slow and opaque work.

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "runnel/graph/inference/shape_rules.h"
#include "runnel/io/checkpoint/checkpoint_access.h"
#include "runnel/io/checkpoint/checkpoint_merge.h"
#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/checkpoint/tensor_slice.h"
#include "runnel/ops/files/register.h"
#include "runnel/ops/kernel/file_access.h"
#include "runnel/ops/kernel/file_parts.h"
#include "runnel/ops/kernel/kernel.h"

namespace runnel::internal {
namespace {

const std::string& StringAt(const KernelContext& c, int input, int64_t i = 0) {
  return c.input_tensor(input).flat<std::string>()(i);
}

absl::Status ReadFileShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "filename"));
  return ScalarShape(c);
}

absl::StatusOr<Kernel> ReadFileKernel(KernelSetup& s) {
  s.UseTensors();
  return [access = FileAccess(s)](KernelContext& c) -> absl::Status {
    RUNNEL_ASSIGN_OR_RETURN(std::string contents, access.Read(StringAt(c, 0)));
    return c.set_output(0, Tensor(std::move(contents)));
  };
}

absl::Status WriteFileShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "filename"));
  return CheckRank(c.input(1), 0, "contents");
}

absl::StatusOr<Kernel> WriteFileKernel(KernelSetup& s) {
  s.UseTensors();
  return [access = FileAccess(s)](KernelContext& c) {
    return access.Write(StringAt(c, 0), StringAt(c, 1));
  };
}

absl::Status ShardedFilenameShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "basename"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "shard"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "num_shards"));
  return ScalarShape(c);
}

absl::StatusOr<Kernel> ShardedFilename(KernelSetup&) {
  return [](KernelContext& c) {
    *c.output<std::string>() = absl::StrFormat("%s-%05d-of-%05d", *c.input<std::string>(0),
                                               *c.input<int32_t>(1), *c.input<int32_t>(2));
  };
}

// The three inputs that SaveV2 and RestoreV2 begin with.
absl::Status CheckNames(const ShapeContext& c, int num_tensors) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "prefix"));
  for (const int i : {1, 2}) {
    if (c.input(i).IsCompatibleWith({num_tensors})) continue;
    return InvalidArgument(i == 1 ? "tensor_names" : "shape_and_slices", " must have shape [",
                           num_tensors, "], with an element for each tensor, got ", c.input(i));
  }
  return absl::OkStatus();
}

absl::Status SaveShape(ShapeContext& c) { return CheckNames(c, c.num_inputs() - 3); }

// Another writer's merge removes the folder of the parts if it is empty, which it may be just after
// `attempt` has made or opened it.
absl::Status RetryWhileFolderVanishes(absl::FunctionRef<absl::Status()> attempt) {
  constexpr int kMaxAttempts = 16;
  for (int attempts = 1;; ++attempts) {
    const absl::Status status = attempt();
    if (!absl::IsNotFound(status) || attempts == kMaxAttempts) return status;
  }
}

absl::Status SaveAt(const std::string& prefix, const std::vector<CheckpointTensor>& tensors,
                    const FileAccess& access, RunParts* parts) {
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointPlace place,
                          access.WritableCheckpoint(prefix, Folder::Missing::kIsMade));
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointLock lock,
                          WriteCheckpointAt(place, tensors, place.permissions()));
  if (!parts) return absl::OkStatus();
  // One that cannot be read back, because of its mode, cannot be merged either.
  absl::StatusOr<WrittenPart> part = WrittenPart::At(place, parts->HasRoomForShard());
  parts->Set(prefix, part.ok() ? std::make_shared<WrittenPart>(*std::move(part)) : nullptr);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> Save(KernelSetup& s) {
  s.UseTensors();
  return [access = FileAccess(s), count = s.num_inputs() - 3](KernelContext& c) {
    std::vector<CheckpointTensor> tensors;
    for (int i = 0; i < count; ++i) {
      tensors.push_back({StringAt(c, 1, i), c.input_tensor(3 + i), StringAt(c, 2, i)});
    }
    return RetryWhileFolderVanishes(
        [&] { return SaveAt(StringAt(c, 0), tensors, access, RunParts::Of(c)); });
  };
}

absl::Status SetSliceShapes(ShapeContext& c) {
  const Tensor* specs = c.input_value(2);
  for (int i = 0; specs && i < c.num_outputs(); ++i) {
    const std::string& spec = specs->flat<std::string>()(i);
    if (spec.empty()) continue;
    RUNNEL_ASSIGN_OR_RETURN(const TensorSlice slice, TensorSlice::Parse(spec));
    c.set_output(i, slice.shape());
  }
  return absl::OkStatus();
}

absl::Status RestoreShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckNames(c, c.num_outputs()));
  return SetSliceShapes(c);
}

// Of Restore, and of RestoreSlice with its third input.
absl::Status RestoreOneShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 0, "file_pattern"));
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(1), 0, "tensor_name"));
  if (c.num_inputs() == 2) return absl::OkStatus();
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(2), 0, "shape_and_slice"));
  return SetSliceShapes(c);
}

// For all three ops. Each reads checkpoints of either format.
absl::StatusOr<Kernel> Restore(KernelSetup& s) {
  s.UseTensors();
  DataTypeVector types;
  for (int i = 0; i < s.num_outputs(); ++i) types.push_back(s.output_type(i));
  return [access = FileAccess(s), types, has_slices = s.num_inputs() > 2](KernelContext& c) {
    const absl::StatusOr<CheckpointReader> reader = access.OpenCheckpoint(StringAt(c, 0));
    RUNNEL_RETURN_IF_ERROR(reader.status());
    for (int i = 0; i < std::ssize(types); ++i) {
      RUNNEL_RETURN_IF_ERROR(c.CheckInterrupt());
      const std::string& name = StringAt(c, 1, i);
      RUNNEL_ASSIGN_OR_RETURN(Tensor value,
                              reader->Read(name, has_slices ? StringAt(c, 2, i) : ""));
      if (value.dtype() != types[i]) {
        return InvalidArgument(StringAt(c, 0), ": \"", name, "\" has type ", value.dtype(),
                               ", not ", types[i]);
      }
      RUNNEL_RETURN_IF_ERROR(c.set_output(i, std::move(value)));
    }
    return absl::OkStatus();
  };
}

absl::Status MergeShape(ShapeContext& c) {
  RUNNEL_RETURN_IF_ERROR(CheckRank(c.input(0), 1, "checkpoint_prefixes"));
  return CheckRank(c.input(1), 0, "destination_prefix");
}

absl::StatusOr<std::vector<MergeSource>> OpenSources(const Tensor& prefixes, bool allows_missing,
                                                     const FileAccess& access,
                                                     const RunParts* parts) {
  std::vector<MergeSource> sources;
  for (const std::string& prefix : prefixes.flat<std::string>()) {
    std::shared_ptr<const WrittenPart> own = parts ? parts->Find(prefix) : nullptr;
    absl::StatusOr<CheckpointPlace> place =
        access.WritableCheckpoint(prefix, own ? Folder::Missing::kIsMade : Folder::Missing::kFails);
    const bool is_missing = place.ok() ? !place->folder.Examine(IndexPath(place->name))
                                       : absl::IsNotFound(place.status());
    if (allows_missing && is_missing && !own) continue;
    RUNNEL_RETURN_IF_ERROR(place.status());
    // Any number of parts in one folder take one descriptor.
    if (!sources.empty() && FolderOf(sources.back().place.prefix()) == FolderOf(place->prefix())) {
      place->folder = sources.back().place.folder;
    }
    sources.push_back({*std::move(place), std::move(own)});
  }
  if (sources.empty()) return InvalidArgument("there is no checkpoint to merge");
  return sources;
}

absl::StatusOr<Kernel> Merge(KernelSetup& s) {
  s.UseTensors();
  return [access = FileAccess(s), removes_folders = s.attr("delete_old_dirs").Bool(),
          allows_missing = s.attr("allow_missing_files").Bool()](KernelContext& c) -> absl::Status {
    RunParts* const parts = RunParts::Of(c);
    RUNNEL_RETURN_IF_ERROR(RetryWhileFolderVanishes([&]() -> absl::Status {
      RUNNEL_ASSIGN_OR_RETURN(const std::vector<MergeSource> sources,
                              OpenSources(c.input_tensor(0), allows_missing, access, parts));
      RUNNEL_ASSIGN_OR_RETURN(const CheckpointPlace destination,
                              access.WritableCheckpoint(StringAt(c, 1), Folder::Missing::kIsMade));
      RUNNEL_RETURN_IF_ERROR(MergeCheckpoints(sources, destination));
      for (const MergeSource& source : sources) {
        if (removes_folders) access.RemoveIfEmpty(FolderOf(source.place.prefix()));
      }
      return absl::OkStatus();
    }));
    if (!parts) return absl::OkStatus();
    for (const int i : {0, 1}) {
      for (const std::string& prefix : c.input_tensor(i).flat<std::string>()) {
        parts->Set(prefix, nullptr);
      }
    }
    return absl::OkStatus();
  };
}

}  // namespace

void RegisterFileOps(OpRegistry& registry) {
  registry.Define("ReadFile")
      .Doc("Reads all of a file.")
      .Input("filename: string")
      .Output("contents: string")
      .ReadsState()
      .Shape(ReadFileShape)
      .Kernel(ReadFileKernel);
  registry.Define("WriteFile")
      .Doc("Replaces a file at once, and makes its folder.")
      .Input("filename: string")
      .Input("contents: string")
      .Stateful()
      .Shape(WriteFileShape)
      .Kernel(WriteFileKernel);
  registry.Define("ShardedFilename")
      .Doc("Names one shard of several: \"basename-00001-of-00004\".")
      .Input("basename: string")
      .Input("shard: int32")
      .Input("num_shards: int32")
      .Output("filename: string")
      .Shape(ShardedFilenameShape)
      .Kernel(ShardedFilename);
  registry.Define("SaveV2")
      .Doc("Writes tensors, or slices of them, as a checkpoint.")
      .Input("prefix: string")
      .Input("tensor_names: string")
      .Input("shape_and_slices: string")
      .Input("tensors: dtypes")
      .Attr("dtypes: list(type) >= 1")
      .Stateful()
      .Shape(SaveShape)
      .Kernel(Save);
  registry.Define("RestoreV2")
      .Doc("Reads tensors, or slices of them, from a checkpoint.")
      .Input("prefix: string")
      .Input("tensor_names: string")
      .Input("shape_and_slices: string")
      .Output("tensors: dtypes")
      .Attr("dtypes: list(type) >= 1")
      .ReadsState()
      .Shape(RestoreShape)
      .Kernel(Restore);
  registry.Define("Restore")
      .Doc("Reads a tensor from a checkpoint. RestoreV2 has replaced it.")
      .Input("file_pattern: string")
      .Input("tensor_name: string")
      .Output("tensor: dt")
      .Attr("dt: type")
      .Attr("preferred_shard: int = -1")
      .ReadsState()
      .Shape(RestoreOneShape)
      .Kernel(Restore);
  registry.Define("RestoreSlice")
      .Doc("Reads a tensor, or a slice of it, from a checkpoint. RestoreV2 has replaced it.")
      .Input("file_pattern: string")
      .Input("tensor_name: string")
      .Input("shape_and_slice: string")
      .Output("tensor: dt")
      .Attr("dt: type")
      .Attr("preferred_shard: int = -1")
      .ReadsState()
      .Shape(RestoreOneShape)
      .Kernel(Restore);
  registry.Define("MergeV2Checkpoints")
      .Doc("Makes one checkpoint of several, which it uses up.")
      .Input("checkpoint_prefixes: string")
      .Input("destination_prefix: string")
      .Attr("delete_old_dirs: bool = true")
      .Attr("allow_missing_files: bool = false")
      .Stateful()
      .Shape(MergeShape)
      .Kernel(Merge);
}

}  // namespace runnel::internal

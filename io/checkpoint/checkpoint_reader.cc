#include "runnel/io/checkpoint/checkpoint_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "runnel/base/errors.h"
#include "runnel/base/files/file.h"
#include "runnel/base/files/input_file.h"
#include "runnel/base/memory_budget.h"
#include "runnel/graph/tensor_name.h"
#include "runnel/io/checkpoint/checkpoint_access.h"
#include "runnel/io/checkpoint/checkpoint_index.h"
#include "runnel/io/checkpoint/checkpoint_names.h"
#include "runnel/io/checkpoint/sliced_file.h"
#include "runnel/io/checkpoint/tensor_slice.h"
#include "runnel/io/checkpoint/varint.h"
#include "runnel/io/crc32c.h"
#include "runnel/io/messages/file_kind.h"
#include "runnel/tensor/runtime_types.h"
#include "runnel/tensor/tensor_memory.h"

namespace runnel {
namespace internal {
namespace {

// Stays in the L2 cache between the kernel's copy and the checksum.
constexpr size_t kPieceBytes = 256 << 10;
// Only saves that follow each other faster than an index is parsed use these up.
constexpr int kMaxAttempts = 1000;

template <typename... Pieces>
absl::Status DataLoss(const Pieces&... pieces) {
  return Error(absl::StatusCode::kDataLoss, pieces...);
}

class Shard {
 public:
  Shard(Descriptor file, std::string path) : path_(std::move(path)), file_(std::move(file)) {
    if (struct stat facts; fstat(file_.get(), &facts) == 0) size_ = facts.st_size;
  }

  // Entries that shared their bytes could make a small file stand for any amount of tensors.
  absl::Status Claim(const BundleEntryProto& entry) {
    if (entry.size() > size_ - entry.offset()) {
      return Damaged(Text("it has ", size_, " bytes, but its index puts ", entry.size(),
                          " bytes at offset ", entry.offset()));
    }
    if (entry.size() > size_ - claimed_) {
      return Damaged(Text("its index puts more tensors in it than its ", size_, " bytes can hold"));
    }
    claimed_ += entry.size();
    return absl::OkStatus();
  }

  // `tensor` has the entry's type and shape.
  absl::Status Read(const BundleEntryProto& entry, absl::string_view name, Tensor& tensor) const {
    uint32_t crc = 0;
    bool is_sound = true;
    if (tensor.dtype() == DT_STRING) {
      // The text is held twice: as it is stored, and in the tensor.
      RUNNEL_RETURN_IF_ERROR(CheckRoomFor(Text("reading \"", name, "\""), entry.size(), 2));
      std::string bytes(entry.size(), '\0');
      RUNNEL_RETURN_IF_ERROR(ReadBytes(entry.offset(), bytes.size(), bytes.data(), nullptr));
      is_sound = DecodeStrings(bytes, tensor, crc);
    } else {
      char* const data = static_cast<char*>(tensor.data());
      RUNNEL_RETURN_IF_ERROR(ReadBytes(entry.offset(), tensor.TotalBytes(), data, &crc));
      if (tensor.dtype() == DT_BOOL) {
        std::transform(data, data + tensor.TotalBytes(), data, [](char c) { return c != 0; });
      }
    }
    if (is_sound && MaskCrc32c(crc) == entry.crc32c()) return absl::OkStatus();
    return Damaged(Text("the checksum of \"", name, "\" does not match"));
  }

 private:
  absl::Status ReadBytes(int64_t offset, size_t count, char* data, uint32_t* crc) const {
    for (size_t done = 0; done < count;) {
      const ssize_t got =
          file_.ReadAt(offset + done, data + done, std::min(count - done, kPieceBytes));
      if (got < 0) return SystemError(path_, "read");
      if (got == 0) return DataLoss(path_, ": was cut short while it was read");
      if (crc) *crc = Crc32c({data + done, static_cast<size_t>(got)}, *crc);
      done += got;
    }
    return absl::OkStatus();
  }

  static bool DecodeStrings(absl::string_view bytes, Tensor& tensor, uint32_t& crc) {
    std::vector<uint64_t> lengths(tensor.NumElements());
    for (uint64_t& length : lengths) {
      if (!ConsumeVarint(bytes, length)) return false;
      crc = ExtendWithLength(crc, length);
    }
    if (bytes.size() < sizeof(crc)) return false;
    crc = Crc32c(bytes, crc);
    bytes.remove_prefix(sizeof(crc));
    auto* element = static_cast<std::string*>(tensor.data());
    for (const uint64_t length : lengths) {
      if (length > bytes.size()) return false;
      element++->assign(bytes.data(), length);
      bytes.remove_prefix(length);
    }
    return bytes.empty();
  }

  absl::Status Damaged(absl::string_view how) const {
    char head[32];
    const size_t count = std::max<ssize_t>(file_.ReadAt(0, head, sizeof(head)), 0);
    const std::string kind = ForeignKind({head, count}, path_);
    return kind.empty() ? DataLoss(path_, ": is damaged: ", how) : DataLoss(path_, ": is ", kind);
  }

  const std::string path_;
  const Descriptor file_;
  int64_t size_ = 0;
  int64_t claimed_ = 0;
};

bool AreOneFile(const Descriptor& a, const Descriptor& b) {
  struct stat first, second;
  return fstat(a.get(), &first) == 0 && fstat(b.get(), &second) == 0 && IsSameFile(first, second);
}

}  // namespace
}  // namespace internal

using internal::Descriptor;
using internal::TensorSlice;

class internal::CheckpointContents {
 public:
  static CheckpointReader Reader(std::shared_ptr<const CheckpointContents> contents) {
    return CheckpointReader(std::move(contents));
  }

  absl::Status Open(const std::string& prefix, const Descriptor& index, const FileOpener& open) {
    index_path_ = internal::IndexPath(prefix);
    RUNNEL_ASSIGN_OR_RETURN(index_, internal::CheckpointIndex::Read(index, index_path_));
    for (const auto& [key, entry] : index_.entries) {
      if (!entry.slices().empty()) continue;
      if (!shards_.contains(entry.shard_id())) {
        const std::string path = internal::ShardPath(prefix, entry.shard_id(), index_.num_shards);
        RUNNEL_ASSIGN_OR_RETURN(Descriptor file, open(path));
        shards_.try_emplace(entry.shard_id(), std::move(file), path);
      }
      RUNNEL_RETURN_IF_ERROR(shards_.at(entry.shard_id()).Claim(entry));
    }
    return absl::OkStatus();
  }

  absl::Status OpenSliced(const std::string& prefix, const std::vector<std::string>& paths,
                          const FileOpener& open) {
    index_path_ = prefix;
    for (const std::string& path : paths) {
      RUNNEL_ASSIGN_OR_RETURN(Descriptor file, open(path));
      const int shard = static_cast<int>(sliced_files_.size());
      RUNNEL_ASSIGN_OR_RETURN(SlicedFile opened,
                              SlicedFile::Open(std::move(file), path, shard, index_));
      sliced_files_.push_back(std::move(opened));
    }
    return absl::OkStatus();
  }

  const std::string& path() const { return index_path_; }

  const BundleEntryProto* Find(const std::string& key) const {
    const auto found = index_.entries.find(key);
    return found == index_.entries.end() ? nullptr : &found->second;
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    for (const auto& [key, entry] : index_.entries) {
      if (key.front() != '\0') names.push_back(key);
    }
    return names;
  }

  absl::StatusOr<Tensor> Read(const std::string& name, absl::string_view spec) const {
    const BundleEntryProto* entry = Find(name);
    if (!entry) {
      const std::vector<std::string> names = Names();
      const std::vector<absl::string_view> candidates(names.begin(), names.end());
      return internal::Error(absl::StatusCode::kNotFound, index_path_, ": has no tensor \"", name,
                             "\"", internal::Suggestion(name, candidates));
    }
    const TensorShape full(entry->shape());
    if (!full.IsFullyDefined()) return BadEntry(name, "has no valid shape");
    if (internal::ElementBytes(entry->dtype()) == 0 || internal::IsHandle(entry->dtype())) {
      return internal::Error(absl::StatusCode::kUnimplemented, About(name), " has type ",
                             entry->dtype(), ", which is not supported");
    }
    TensorSlice wanted = TensorSlice::AllOf(full);
    if (!spec.empty()) {
      absl::StatusOr<TensorSlice> parsed = TensorSlice::Parse(spec);
      RUNNEL_RETURN_IF_ERROR(internal::WithContext(parsed.status(), About(name)));
      wanted = *std::move(parsed);
    }
    if (wanted.full != full) {
      return InvalidArgument(About(name), " has shape ", full, ", not ", wanted.full);
    }
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Part> parts, PartsFor(name, *entry, wanted));
    if (parts.size() == 1 && parts[0].slice.shape() == wanted.shape()) {
      return ReadPart(name, parts[0]);
    }
    RUNNEL_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(entry->dtype(), wanted.shape()));
    internal::SliceAssembler assembler(wanted, std::move(result));
    for (const Part& part : parts) {
      RUNNEL_ASSIGN_OR_RETURN(const Tensor value, ReadPart(name, part));
      if (!assembler.Add(part.slice, value)) return BadEntry(name, "has slices that overlap");
    }
    return assembler.result();
  }

 private:
  // A slice, and the entry that says where its bytes are.
  struct Part {
    TensorSlice slice;
    const BundleEntryProto* entry;
  };

  std::string About(absl::string_view name) const {
    return internal::Text(index_path_, ": \"", name, "\"");
  }
  absl::Status BadEntry(absl::string_view name, absl::string_view fault) const {
    return internal::DataLoss(About(name), " ", fault);
  }

  // Whether the part's bytes can be a tensor of its shape. A string takes a byte at least, so no
  // tensor is made that is out of proportion to the files.
  static bool IsSound(const Part& part, DataType type) {
    const TensorShape shape = part.slice.shape();
    if (!part.entry || !part.entry->slices().empty() || part.entry->dtype() != type ||
        TensorShape(part.entry->shape()) != shape) {
      return false;
    }
    return type == DT_STRING ? part.entry->size() >= shape.num_elements()
                             : part.entry->size() == shape.num_elements() * DataTypeSize(type);
  }

  // The parts that hold any of `wanted`. Between them they hold as many of its elements as it has.
  absl::StatusOr<std::vector<Part>> PartsFor(const std::string& name, const BundleEntryProto& entry,
                                             const TensorSlice& wanted) const {
    std::vector<Part> parts;
    std::set<const BundleEntryProto*> seen;
    int64_t missing = wanted.shape().num_elements();
    const auto add = [&](const Part& part) {
      if (!IsSound(part, entry.dtype())) return BadEntry(name, "has a size that does not fit it");
      missing -= wanted.Intersect(part.slice).shape().num_elements();
      if (missing < 0 || !seen.insert(part.entry).second) {
        return BadEntry(name, "has slices that overlap");
      }
      parts.push_back(part);
      return absl::OkStatus();
    };
    if (entry.slices().empty())
      RUNNEL_RETURN_IF_ERROR(add({TensorSlice::AllOf(wanted.full), &entry}));
    for (const TensorSliceProto& proto : entry.slices()) {
      const TensorSlice slice = internal::SliceOf(proto, wanted.full);
      if (const absl::Status fits = slice.Validate(); !fits.ok()) {
        return internal::WithContext(fits, About(name));
      }
      if (wanted.Intersect(slice).shape().num_elements() == 0) continue;
      RUNNEL_RETURN_IF_ERROR(add({slice, Find(slice.KeyFor(name))}));
    }
    if (missing == 0) return parts;
    return InvalidArgument(About(name), " was saved in slices that lack ", missing,
                           " of the elements wanted");
  }

  absl::StatusOr<Tensor> ReadPart(const std::string& name, const Part& part) const {
    if (!sliced_files_.empty()) {
      return sliced_files_[part.entry->shard_id()].Read(name, part.slice.KeyFor(name), *part.entry);
    }
    RUNNEL_ASSIGN_OR_RETURN(Tensor value,
                            Tensor::Allocate(part.entry->dtype(), part.slice.shape()));
    RUNNEL_RETURN_IF_ERROR(shards_.at(part.entry->shard_id()).Read(*part.entry, name, value));
    return value;
  }

  std::string index_path_;
  internal::CheckpointIndex index_;
  // It has either of these, by its format.
  std::map<int, internal::Shard> shards_;
  std::vector<internal::SlicedFile> sliced_files_;
};

absl::StatusOr<CheckpointReader> CheckpointReader::Open(const std::string& prefix) {
  return internal::OpenCheckpointWith(prefix, internal::OpenPlainFile);
}

absl::StatusOr<CheckpointReader> internal::OpenCheckpointWith(const std::string& prefix,
                                                              const FileOpener& open) {
  return internal::Guarded(
      [&]() -> absl::StatusOr<CheckpointReader> {
        const std::string index_path = internal::IndexPath(prefix);
        absl::StatusOr<Descriptor> opened = open(index_path);
        // A refusal comes first, so that nothing is learnt of a folder that `open` keeps closed.
        const std::vector<std::string> sliced =
            absl::IsNotFound(opened.status()) ? SlicedFilesOf(prefix) : std::vector<std::string>();
        if (!sliced.empty()) {
          auto files = std::make_shared<CheckpointContents>();
          RUNNEL_RETURN_IF_ERROR(files->OpenSliced(prefix, sliced, open));
          return CheckpointContents::Reader(std::move(files));
        }
        RUNNEL_ASSIGN_OR_RETURN(Descriptor index, std::move(opened));
        for (int attempt = 0; attempt < internal::kMaxAttempts; ++attempt) {
          auto files = std::make_shared<CheckpointContents>();
          const absl::Status status = files->Open(prefix, index, open);
          // A save touches no shard of an index until it has replaced that index.
          RUNNEL_ASSIGN_OR_RETURN(Descriptor present, open(index_path));
          if (internal::AreOneFile(index, present)) {
            RUNNEL_RETURN_IF_ERROR(status);
            return CheckpointContents::Reader(std::move(files));
          }
          index = std::move(present);
        }
        return internal::Error(absl::StatusCode::kAborted, index_path,
                               ": was replaced each time that it was read; try again");
      },
      prefix);
}

const std::string& CheckpointReader::path() const { return contents_->path(); }

std::vector<CheckpointReader::Entry> CheckpointReader::Entries() const {
  std::vector<Entry> entries;
  for (const std::string& name : Names()) {
    const BundleEntryProto& stored = *contents_->Find(name);
    entries.push_back({name, stored.dtype(), TensorShape(stored.shape())});
  }
  return entries;
}

std::vector<std::string> CheckpointReader::Names() const { return contents_->Names(); }

bool CheckpointReader::Contains(const std::string& name) const { return contents_->Find(name); }

absl::StatusOr<Tensor> CheckpointReader::Read(const std::string& name,
                                              absl::string_view slice) const {
  return internal::Guarded([&]() -> absl::StatusOr<Tensor> {
    RUNNEL_ASSIGN_OR_RETURN(Tensor value, contents_->Read(name, slice));
    if (value.dtype() == DT_STRING) RUNNEL_RETURN_IF_ERROR(internal::CountText(value));
    return value;
  });
}

}  // namespace runnel

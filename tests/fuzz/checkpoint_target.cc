// CheckpointReader. An input is a shard, kSeparator and an index; or for the single-file format,
// that file. Every checksum is made right first, since whoever makes a hostile file can do so too.

#include <cstring>
#include <deque>
#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "runnel/base/files/file.h"
#include "runnel/io/checkpoint/checkpoint_index.h"
#include "runnel/io/checkpoint/checkpoint_writer.h"
#include "runnel/io/checkpoint/sorted_table.h"
#include "runnel/io/checkpoint/tensor_slice.h"
#include "runnel/io/checkpoint/varint.h"
#include "runnel/io/crc32c.h"
#include "runnel/proto/saver.pb.h"
#include "runnel/tensor/tensor_access.h"
#include "runnel/tests/fuzz/samples.h"
#include "runnel/tests/fuzz/scratch_file.h"
#include "runnel/tests/fuzz/target.h"

namespace runnel::fuzz {
namespace {

using internal::CheckpointIndex;
using internal::ConsumeVarint;
using Files = std::pair<std::string, std::string>;

constexpr char kSeparator[] = "<index>";

Files Split(absl::string_view input) {
  return absl::StrSplit(input, absl::MaxSplits(kSeparator, 1));
}

// Takes a block's offset and size from `place`, and gives the block.
absl::string_view SealBlock(std::string& table, absl::string_view& place) {
  uint64_t offset, size;
  if (!ConsumeVarint(place, offset) || !ConsumeVarint(place, size) || offset > table.size() ||
      size > table.size() || offset + size + 5 > table.size()) {
    return {};
  }
  const uint32_t checksum = internal::MaskedCrc32c({&table[offset], size + 1});
  std::memcpy(&table[offset + size + 1], &checksum, sizeof(checksum));
  return {&table[offset], size};
}

void SealTable(std::string& table) {
  constexpr size_t kFooterBytes = 48;
  if (table.size() < kFooterBytes) return;
  absl::string_view footer = absl::string_view(table).substr(table.size() - kFooterBytes);
  SealBlock(table, footer);
  absl::string_view list = SealBlock(table, footer);
  for (uint64_t shared, key, value; ConsumeVarint(list, shared) && ConsumeVarint(list, key) &&
                                    ConsumeVarint(list, value) && key <= list.size();) {
    list.remove_prefix(key);
    if (value == 0 || SealBlock(table, list).empty()) break;
  }
}

void SealEntry(absl::string_view shard, BundleEntryProto& entry) {
  if (entry.offset() > std::ssize(shard)) return;
  absl::string_view bytes = shard.substr(entry.offset(), entry.size());
  const int64_t strings =
      entry.dtype() == DT_STRING ? TensorShape(entry.shape()).num_elements() : 0;
  uint32_t crc = 0;
  uint64_t length;
  for (int64_t i = 0; i < strings && ConsumeVarint(bytes, length); ++i) {
    crc = internal::ExtendWithLength(crc, length);
  }
  entry.set_crc32c(internal::MaskCrc32c(internal::Crc32c(bytes, crc)));
}

absl::StatusOr<CheckpointIndex> ReadIndex(std::string table) {
  SealTable(table);
  const std::string prefix = ScratchPath("parsed");
  const ScratchFile file(internal::IndexPath(prefix), table);
  return CheckpointIndex::Read(prefix);
}

// Its last rows, read by themselves, must be those of the whole.
absl::Status ReadTensor(const CheckpointReader& reader, const std::string& name) {
  RUNNEL_ASSIGN_OR_RETURN(const Tensor whole, reader.Read(name));
  if (whole.dims() == 0) return absl::OkStatus();
  const int64_t skipped = whole.dim_size(0) / 2, rows = whole.dim_size(0) - skipped;
  std::string slice = Text(absl::StrJoin(whole.shape().dim_sizes(), " "), " ", skipped, ",", rows);
  for (int d = 1; d < whole.dims(); ++d) slice += ":-";
  const absl::StatusOr<Tensor> part = reader.Read(name, slice);
  if (absl::IsResourceExhausted(part.status())) return part.status();
  RequireOk(part.status());
  TensorShape shape = whole.shape();
  shape.set_dim(0, rows);
  const size_t offset = skipped * shape.Count(1) * internal::ElementBytes(whole.dtype());
  Require(internal::SameBits(*part,
                             internal::TensorAccess::Alias(whole, offset, whole.dtype(), shape)));
  return absl::OkStatus();
}

absl::Status ReadTensors(const CheckpointReader& reader) {
  absl::Status status;
  for (const std::string& name : reader.Names()) {
    status.Update(RequireNotInternal(ReadTensor(reader, name)));
  }
  return status;
}

absl::Status ReadCheckpoint(absl::string_view input) {
  const auto [shard, table] = Split(input);
  RUNNEL_ASSIGN_OR_RETURN(CheckpointIndex index, ReadIndex(table));
  for (auto& [key, entry] : index.entries) SealEntry(shard, entry);
  const std::string prefix = ScratchPath("read");
  std::deque<ScratchFile> files;
  files.emplace_back(internal::IndexPath(prefix), index.Serialize().value());
  for (int i = 0; i < 2 && i < index.num_shards; ++i) {
    files.emplace_back(internal::ShardPath(prefix, i, index.num_shards), shard);
  }
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(prefix));
  for (const auto& [key, entry] : index.entries) Require(reader.Contains(key));
  return ReadTensors(reader);
}

std::string MutateCheckpoint(std::string input, Mutator& mutator) {
  auto [shard, table] = Split(input);
  if (mutator.OneIn(6)) return mutator.Bytes(std::move(shard)) + kSeparator + table;
  if (mutator.OneIn(2)) {
    if (auto index = ReadIndex(table); index.ok() && !index->entries.empty()) {
      const std::string key = mutator.Pick(index->entries).first;
      if (mutator.OneIn(8)) index->num_shards = static_cast<int>(mutator.Integer(1));
      for (int count = 1 + mutator.Below(2); count > 0; --count)
        mutator.Change(index->entries[key]);
      return shard + kSeparator + index->Serialize().value();
    }
  }
  return shard + kSeparator + mutator.Bytes(std::move(table));
}

std::string Written(const std::vector<CheckpointTensor>& tensors) {
  const std::string prefix = ScratchPath("seed");
  RequireOk(WriteCheckpoint(prefix, tensors));
  return ReadFile(internal::ShardPath(prefix, 0, 1)).value() + kSeparator +
         ReadFile(internal::IndexPath(prefix)).value();
}

Seeds CheckpointSeeds() {
  const std::vector<Tensor> samples = SampleTensors();
  Seeds seeds;
  for (const DataType type : {DT_FLOAT, DT_BOOL, DT_STRING}) {
    std::vector<CheckpointTensor> tensors;
    for (const Tensor& sample : samples) {
      if (sample.dtype() == type) tensors.push_back({Text("layer/", sample.dims()), sample});
    }
    seeds.push_back(Written(tensors));
    const Tensor block = tensors[2].value, square = tensors[1].value.Reshaped({2, 2}).value();
    seeds.push_back(Written({{"v", block, "4 1 3 0,2:-:-"}, {"v", block, "4 1 3 2,2:-:-"}}));
    seeds.push_back(Written({{"v", square, "2 4 -:0,2"}, {"v", square, "2 4 0,2:2,2"}}));
  }
  // A long name fills a block of the table, so that there are two.
  seeds.push_back(Written({{std::string(4200, 'a'), samples[0]}, {"b", samples[1]}}));
  return seeds;
}

using Rows = std::map<std::string, std::string>;

std::string TableOf(const Rows& rows, bool compresses) {
  using enum internal::BlockCompression;
  return internal::BuildTable({rows.begin(), rows.end()}, compresses ? kSnappy : kNone);
}

// Each has a tensor that is whole, and one that is made of two such.
Seeds SlicedFileSeeds() {
  Seeds seeds;
  for (const Tensor& sample : SampleTensors()) {
    Rows rows;
    SavedTensorSlices contents, row;
    sample.AsProtoField(row.mutable_data()->mutable_data());
    for (const int parts : {1, 2}) {
      if (parts > 1 && sample.dims() == 0) break;
      TensorShape full = sample.shape();
      if (parts > 1) full.set_dim(0, parts * sample.dim_size(0));
      if (parts > 1 && sample.NumElements() == 0) break;
      SavedTensorSlices::Listed& listed = *contents.mutable_meta()->add_tensor();
      listed.set_name(Text("layer/weights/", parts));
      listed.set_type(sample.dtype());
      full.AsProto(listed.mutable_shape());
      for (int i = 0; i < parts; ++i) {
        TensorSliceProto& slice = *listed.add_slice();
        for (int d = 0; d < sample.dims(); ++d) slice.add_extent();
        if (parts > 1) {
          slice.mutable_extent(0)->set_start(i * sample.dim_size(0));
          slice.mutable_extent(0)->set_length(sample.dim_size(0));
        }
        rows[internal::SliceOf(slice, full).KeyFor(listed.name())] = Serialize(row);
      }
    }
    rows[""] = Serialize(contents);
    for (const bool compresses : {false, true}) seeds.push_back(TableOf(rows, compresses));
  }
  return seeds;
}

std::string MutateSlicedFile(std::string input, Mutator& mutator) {
  SealTable(input);
  Rows rows;
  const absl::Status read =
      internal::ForEachRow(input, [&](absl::string_view key, absl::string_view value) {
        rows.emplace(key, value);
        return absl::OkStatus();
      });
  if (!read.ok() || rows.empty() || mutator.OneIn(3)) return mutator.Bytes(std::move(input));
  std::string& value = rows[mutator.Pick(rows).first];
  value = mutator.BytesOf(SavedTensorSlices(), value);
  return TableOf(rows, mutator.OneIn(2));
}

absl::Status ReadSlicedFile(absl::string_view input) {
  std::string table(input);
  SealTable(table);
  const ScratchFile file(ScratchPath("single"), table);
  RUNNEL_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(file.path()));
  return ReadTensors(reader);
}

}  // namespace

Target SlicedFileTarget() {
  return {"sliced_file", SlicedFileSeeds, MutateSlicedFile, ReadSlicedFile};
}

Target CheckpointTarget() {
  return {"checkpoint", CheckpointSeeds, MutateCheckpoint, ReadCheckpoint};
}

}  // namespace runnel::fuzz

// What --json prints: one line each. Bytes that are not UTF-8 become U+FFFD.
#pragma once

#include <string>
#include <vector>

#include "runnel/io/checkpoint/checkpoint_reader.h"
#include "runnel/io/saved_model/saved_model_file.h"

namespace runnel::cli {

struct Timing {
  double load_us, median_us, min_us, p90_us;
  size_t calls, calls_per_sample;
};

std::string AsJson(const Timing& timing);
// `ends` has the summary's inputs and outputs as the user knows them.
std::string AsJson(const GraphSummary& summary, const Signature& ends,
                   const std::vector<Signature>& signatures,
                   const std::vector<Signature>& functions);
std::string AsJson(const std::vector<CheckpointReader::Entry>& tensors);

}  // namespace runnel::cli

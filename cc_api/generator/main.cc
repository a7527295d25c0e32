// Writes the op wrappers and the op reference from the registry.

#include <fstream>
#include <iostream>

#include "reference.h"
#include "runnel/ops/builtin_ops.h"
#include "wrapper_code.h"

namespace {

bool Write(const char* path, const std::string& text) {
  if (std::ofstream(path) << text << std::flush) return true;
  std::cerr << "cannot write " << path << "\n";
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  namespace internal = runnel::internal;
  if (argc != 4) {
    std::cerr << "usage: " << argv[0] << " HEADER SOURCE REFERENCE\n";
    return 2;
  }
  const auto wrappers = internal::DescribeWrappers(runnel::GlobalOpRegistry());
  for (const internal::Wrapper& wrapper : wrappers) {
    if (wrapper.op->status.ok()) continue;
    std::cerr << wrapper.op->status << "\n";
    return 1;
  }
  const bool written = Write(argv[1], internal::WrapperHeader(wrappers)) &&
                       Write(argv[2], internal::WrapperSource(wrappers)) &&
                       Write(argv[3], internal::OpReference(wrappers));
  return written ? 0 : 1;
}

#include "runnel/base/errors.h"

#include <exception>
#include <new>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "runnel/base/interruption.h"
#include "runnel/base/memory_budget.h"

namespace runnel::internal {

absl::Status WithContext(const absl::Status& status, absl::string_view context) {
  if (status.ok()) return status;
  return absl::Status(status.code(), absl::StrCat(context, ": ", status.message()));
}

absl::Status CaughtException() {
  try {
    throw;
  } catch (const Interruption& interruption) {
    return interruption.status;
  } catch (const std::bad_alloc&) {
    const MemoryBudget* const budget = MemoryBudget::Current();
    if (!budget) return absl::ResourceExhaustedError("out of memory");
    return Error(absl::StatusCode::kResourceExhausted,
                 "out of memory; the session's memory limit is ", budget->limit());
  } catch (const std::length_error&) {
    return absl::ResourceExhaustedError("out of memory: a size is past what can be addressed");
  } catch (const std::exception& exception) {
    return absl::InternalError(absl::StrCat("exception: ", exception.what()));
  } catch (...) {
    return absl::InternalError("an exception of unknown type was thrown");
  }
}

}  // namespace runnel::internal

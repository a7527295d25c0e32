#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace runnel::internal {

class KernelContext;
struct WrittenPart;

// The checkpoints that one run has written, by prefix, so that it merges its own parts and no
// others (io/checkpoint/checkpoint_part.h). Thread-safe.
class RunParts {
 public:
  // A RunEnvironment that belongs to a run is also one of these.
  class Keeper {
   public:
    virtual RunParts& parts() = 0;

   protected:
    ~Keeper() = default;
  };

  // Null for a node that runs alone.
  static RunParts* Of(KernelContext& context);

  // Whether one more part may keep its shard open.
  bool HasRoomForShard() const;
  // A null `part` forgets the prefix.
  void Set(const std::string& prefix, std::shared_ptr<const WrittenPart> part);
  // Null if the run has not written it.
  std::shared_ptr<const WrittenPart> Find(const std::string& prefix) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const WrittenPart>> parts_;
};

}  // namespace runnel::internal

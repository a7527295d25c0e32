// Points in the history of the GraphDef format, as VersionDef counts them.
#pragma once

namespace runnel::internal {

// The version that Runnel reads and writes: that of TensorFlow 2.19.
inline constexpr int kGraphDefVersion = 2129;

// Up to this producer, a Placeholder's empty shape means an unknown one, not a scalar.
inline constexpr int kLastVersionWithoutScalarPlaceholders = 21;

}  // namespace runnel::internal

workspace(name = "runnel")

load("//bazel:dependencies.bzl", "runnel_dependencies")

runnel_dependencies()

# Bazel 4 downloads these three by default. The stand-ins let it build with no network.
local_repository(
    name = "rules_cc",
    path = "bazel/stand_ins/rules_cc",
)

local_repository(
    name = "rules_java",
    path = "bazel/stand_ins/rules_java",
)

local_repository(
    name = "remote_coverage_tools",
    path = "bazel/stand_ins/remote_coverage_tools",
)

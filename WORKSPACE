workspace(name = "runnel")

load("//bazel:dependencies.bzl", "runnel_dependencies")

runnel_dependencies()

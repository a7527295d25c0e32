"""C++ rules with Runnel's compiler flags and header paths."""

COPTS = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    "-Wno-psabi",
    # g++ 12 raises this inside absl::InlinedVector. Clang has no such warning to turn off.
    "-Wno-maybe-uninitialized",
    "-Wno-unknown-warning-option",
    # Only an explicit MulAdd fuses, so a result does not depend on which loop computed it.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fomit-frame-pointer",
]

# For code that spends its time in the library.
UNOPTIMISED = ["-O0", "-U_FORTIFY_SOURCE"]

# Each shared library that is loaded but not used adds to the time to start.
_LINKOPTS = ["-Wl,--as-needed"]

# The folders of docs/architecture.md. Each may use only those before it.
_LAYERS = ["base", "proto", "tensor", "simd", "graph", "io", "ops", "executor", "cc_api", "testing", "compat"]
_CLIENTS = ["bench", "cli", "examples", "tests"]

def _layer_visibility():
    folder = native.package_name().split("/")[0]
    users = _LAYERS[_LAYERS.index(folder):] + _CLIENTS if folder in _LAYERS else [folder, "tests"]
    return ["//:__pkg__"] + ["//{}:__subpackages__".format(user) for user in users]

def _compiling(copts, deps, precompiled = True):
    """The attrs that give a target Runnel's flags, and the prelude that was compiled with them."""
    if not precompiled:
        return {"copts": COPTS + copts, "deps": deps}
    prelude = "//bazel:precompiled_test" if "-O0" in copts else "//bazel:precompiled_library"
    include = ["-include", "$(location {})".format(prelude)]
    return {
        "copts": COPTS + copts + select({"//bazel:precompile": include, "//conditions:default": []}),
        "deps": deps + select({"//bazel:precompile": [prelude], "//conditions:default": []}),
    }

def runnel_library(name, copts = [], deps = [], precompiled = True, **attrs):
    """A library whose headers are included as runnel/<folder>/<file>.h."""
    native.cc_library(
        name = name,
        include_prefix = "runnel/" + native.package_name(),
        linkstatic = True,
        visibility = _layer_visibility(),
        **dict(attrs, **_compiling(copts, deps, precompiled))
    )

def runnel_binary(name, copts = [], deps = [], linkopts = [], **attrs):
    native.cc_binary(name = name, linkopts = _LINKOPTS + linkopts, **dict(attrs, **_compiling(copts, deps)))

def runnel_test(name, data = [], deps = [], **attrs):
    """A GoogleTest binary."""
    native.cc_test(
        name = name,
        data = data + ["//tests:tsan_suppressions.txt"],
        linkopts = _LINKOPTS,
        linkstatic = True,
        **dict(attrs, **_compiling(UNOPTIMISED, deps + ["@runnel_system//:gtest_main"]))
    )

def runnel_proto_library(name, srcs):
    """C++ messages for .proto files that import each other as runnel/proto/<file>.proto."""
    stems = [src[:-len(".proto")] for src in srcs]
    headers = [stem + ".pb.h" for stem in stems]
    sources = [stem + ".pb.cc" for stem in stems]
    native.genrule(
        name = name + "_sources",
        srcs = srcs,
        outs = headers + sources,
        cmd = " && ".join([
            "out=$$(mktemp -d)",
            "protoc -Irunnel/proto=$$(dirname $(location {})) --cpp_out=$$out $(SRCS)".format(srcs[0]),
            "mv $$out/runnel/proto/* $(RULEDIR)",
            "rm -r $$out",
        ]),
    )
    runnel_library(name = name, srcs = sources, hdrs = headers, copts = ["-w"], deps = ["@runnel_system//:protobuf"])

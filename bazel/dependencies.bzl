"""The system libraries that Runnel uses, as targets of the repository @runnel_system."""

# Target name: pkg-config modules.
_LIBRARIES = {
    "absl": [
        "absl_flat_hash_map",
        "absl_flat_hash_set",
        "absl_status",
        "absl_statusor",
        "absl_str_format",
        "absl_strings",
    ],
    "benchmark": ["benchmark"],
    "gif": ["libgif"],
    "gtest": ["gmock"],
    "gtest_main": ["gmock_main"],
    "highway": ["libhwy"],
    "isal": ["libisal"],
    "jpeg": ["libjpeg"],
    "png": ["libpng"],
    "protobuf": ["protobuf"],
    "re2": ["re2"],
    "snappy": ["snappy"],
    "tbb": ["tbb"],
    "utf8proc": ["libutf8proc"],
    "zlib": ["zlib"],
}

# These have no pkg-config module.
_PLAIN_LIBRARIES = ["farmhash", "leveldb"]

_FOUND = """
cc_library(name = "{name}", linkopts = {linkopts}, defines = {defines})
"""

# A library that is absent fails only the targets that need it.
_MISSING = """
genrule(name = "{name}_missing", outs = ["{name}_missing.h"], cmd = "echo '{message}' >&2; false")
cc_library(name = "{name}", hdrs = ["{name}_missing.h"])
"""

# Abseil and Protocol Buffers are 30 shared libraries, whose loading is most of a short run. The
# target :archives links their static forms instead, where the system has them.
def _archive_flags(ctx):
    flags = []
    for modules in (_LIBRARIES["absl"], _LIBRARIES["protobuf"]):
        folder = ctx.execute(["pkg-config", "--variable=libdir", modules[0]]).stdout.strip()
        for flag in ctx.execute(["pkg-config", "--libs-only-l"] + modules).stdout.strip().split(" "):
            archive = "{}/lib{}.a".format(folder, flag[len("-l"):])
            if flag.startswith(("-labsl", "-lprotobuf")) and ctx.path(archive).exists:
                flags.append("-Wl," + archive)
    return ["-Wl,--start-group"] + flags + ["-Wl,--end-group"]

def _system_libraries(ctx):
    build = 'package(default_visibility = ["//visibility:public"])\n'
    for name, modules in _LIBRARIES.items():
        result = ctx.execute(["pkg-config", "--cflags", "--libs"] + modules)
        if result.return_code:
            message = "pkg-config cannot find {}: run scripts/setup".format(" ".join(modules))
            build += _MISSING.format(name = name, message = message)
            continue
        flags = [flag for flag in result.stdout.strip().split(" ") if flag]
        build += _FOUND.format(
            name = name,
            linkopts = [flag for flag in flags if flag[:2] in ("-l", "-L") or flag == "-pthread"],
            defines = [flag[2:] for flag in flags if flag.startswith("-D")],
        )
    for name in _PLAIN_LIBRARIES:
        build += _FOUND.format(name = name, linkopts = ["-l" + name], defines = [])
    build += _FOUND.format(name = "archives", linkopts = _archive_flags(ctx), defines = [])
    ctx.file("BUILD.bazel", build)

_system_repository = repository_rule(
    implementation = _system_libraries,
    environ = ["PKG_CONFIG_PATH"],
    local = True,
)

def _stand_in(ctx):
    folder = ctx.path(ctx.attr._beside).dirname.get_child("stand_ins").get_child(ctx.name)
    for entry in folder.readdir():
        ctx.symlink(entry, entry.basename)

_stand_in_repository = repository_rule(
    implementation = _stand_in,
    attrs = {"_beside": attr.label(default = Label("//bazel:dependencies.bzl"))},
    local = True,
)

def runnel_dependencies():
    """Call this from the WORKSPACE of a project that uses Runnel."""
    _system_repository(name = "runnel_system")

    # Bazel 4 (Debian's gives no version) downloads these. The stand-ins let it build offline.
    for name in ["remote_coverage_tools", "rules_cc", "rules_java"]:
        if native.bazel_version[:2] in ("", "4.") and not native.existing_rule(name):
            _stand_in_repository(name = name)

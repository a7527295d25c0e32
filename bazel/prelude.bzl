"""A precompiled header, which Bazel's C++ rules cannot make by themselves."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")

def _prelude(ctx):
    toolchain = ctx.attr._cc_toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    deps = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])

    # Given `-include FILE`, both g++ and clang take FILE.gch in its place.
    empty = ctx.actions.declare_file(ctx.label.name + ".h")
    compiled = ctx.actions.declare_file(empty.basename + ".gch")
    ctx.actions.write(empty, "")
    action = {"feature_configuration": features, "action_name": ACTION_NAMES.cpp_compile}
    compiler = cc_common.get_tool_for_action(**action)

    # From a file, clang would record its absolute path, which Bazel takes for an undeclared input.
    # So the text comes through a pipe, which g++ precompiles only under a name.
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        source_file = "-" if "clang" in compiler else "/dev/stdin",
        output_file = compiled.path,
        preprocessor_defines = deps.compilation_context.defines,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.attr.copts,
    )
    flags = cc_common.get_memory_inefficient_command_line(variables = variables, **action)
    ctx.actions.run_shell(
        command = 'cat {} | "$@"'.format(" ".join([file.path for file in ctx.files.hdrs])),
        arguments = [compiler, "-x", "c++-header"] + flags,
        use_default_shell_env = True,
        inputs = depset(ctx.files.hdrs, transitive = [toolchain.all_files]),
        outputs = [compiled],
        mnemonic = "Precompile",
    )
    return [
        DefaultInfo(files = depset([empty])),
        CcInfo(compilation_context = cc_common.create_compilation_context(
            headers = depset([empty, compiled]),
            defines = deps.compilation_context.defines,
        )),
    ]

prelude = rule(
    doc = "Compiles `hdrs`. A target that depends on this may `-include` its location.",
    implementation = _prelude,
    attrs = {
        "hdrs": attr.label_list(allow_files = [".h"]),
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
)

"""The headers under tensorflow/, as a dependency for C++ rules."""

# Only the list knows the headers' names, so the output is a whole folder.
def _forwarding_headers(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run(
        executable = ctx.file.generator,
        arguments = [ctx.file.list.path, folder.path],
        inputs = [ctx.file.list],
        outputs = [folder],
        use_default_shell_env = True,
    )
    headers = depset([folder])
    context = cc_common.create_compilation_context(headers = headers, includes = depset([folder.path]))
    return [DefaultInfo(files = headers), CcInfo(compilation_context = context)]

forwarding_headers = rule(
    implementation = _forwarding_headers,
    attrs = {
        "generator": attr.label(allow_single_file = True),
        "list": attr.label(allow_single_file = True),
    },
)

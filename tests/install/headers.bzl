"""Gives a test the headers of some libraries as files."""

def _headers(ctx):
    found = depset(transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])
    return DefaultInfo(files = depset([file for file in found.to_list() if file.is_source]))

headers = rule(implementation = _headers, attrs = {"deps": attr.label_list(providers = [CcInfo])})

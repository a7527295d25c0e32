"""Gives a test the headers of some libraries as files, under their paths in the tree."""

def _headers(ctx):
    found = depset(transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])

    # Each is a link under an include prefix that ends in "/runnel/".
    links = {file.path.split("/runnel/")[-1]: file for file in found.to_list() if "/runnel/" in file.path}
    return DefaultInfo(runfiles = ctx.runfiles(symlinks = links))

headers = rule(implementation = _headers, attrs = {"deps": attr.label_list(providers = [CcInfo])})

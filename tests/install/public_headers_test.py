#!/usr/bin/env python3
"""Holds the list of installed headers against the headers themselves, and the docs."""

import re
import unittest
from pathlib import Path

LISTED = re.findall(r"^[a-z]\S+", Path("cmake/public_headers.txt").read_text(), re.MULTILINE)
GENERATED = re.compile(r"proto/\w+\.pb\.h|cc_api/op_wrappers\.h")
INSIDES = ["Allocation", "Buffer", "Descriptor", "KernelContext", "KernelSetup", "NodeSpec",
           "OpBuilder", "OpSchema", "Port", "ShapeContext"]
FOR_CONTRIBUTORS = ["adding-ops.md", "architecture.md", "kernels.md"]


def includes(header):
    return re.findall(r'^#include ["<](.+)[">]', Path(header).read_text(), re.MULTILINE)


def own_includes(header):
    names = [name.removeprefix("runnel/") for name in includes(header) if "runnel/" in name]
    return [name for name in names if not GENERATED.fullmatch(name)]


class PublicHeadersTest(unittest.TestCase):
    def test_they_include_only_each_other(self):
        strays = [(header, name) for header in LISTED for name in own_includes(header)
                  if name not in LISTED]
        self.assertEqual(strays, [])

    def test_they_need_no_library_but_abseil_protobuf_and_googletest(self):
        folders = {name.split("/")[0] for header in LISTED for name in includes(header)
                   if "/" in name}
        self.assertLessEqual(folders, {"runnel", "absl", "google", "gmock", "gtest"})

    def test_they_define_none_of_the_insides(self):
        definition = re.compile(rf"^(?:class|struct) ({'|'.join(INSIDES)})\b[^;]*{{", re.MULTILINE)
        self.assertRegex(Path("graph/node_spec.h").read_text(), definition)
        self.assertEqual([(header, name) for header in LISTED
                          for name in definition.findall(Path(header).read_text())], [])

    def test_the_umbrella_has_all_but_the_test_kit_and_the_compatibility_layer(self):
        reached = ["cc_api/runnel.h"]
        for header in reached:
            reached += [name for name in own_includes(header) if name not in reached]
        self.assertCountEqual(reached, LISTED[:LISTED.index("ops/custom/node_def_builder.h")])

    def test_each_header_that_users_read_about_is_listed(self):
        pages = [page for page in Path("docs").glob("*.md") if page.name not in FOR_CONTRIBUTORS]
        text = "".join(page.read_text() for page in [Path("README.md"), *pages])
        named = set(re.findall(r"(?<![\w/])(?:runnel/)?((?:\w+/)+\w+\.h)\b", text))
        self.assertIn("cc_api/runnel.h", named)
        self.assertEqual([name for name in named - set(LISTED)
                          if not name.startswith(("tensorflow/", "tests/"))], [])


if __name__ == "__main__":
    unittest.main()

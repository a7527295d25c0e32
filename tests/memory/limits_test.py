#!/usr/bin/env python3
"""Gives the command input past each limit, in 1 GB of address space and 20 seconds."""

import os
import resource
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

RUNNEL = Path("cli/runnel").resolve()
# AddressSanitizer reserves terabytes, so there the session's own limit stands in.
SANITIZED = "ASAN_OPTIONS" in os.environ
GIGABYTE = 1 << 30


def node(name, op, *inputs, **attrs):
    fields = [f'input: "{source}"' for source in inputs]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attrs.items()]
    return f'{{ name: "{name}" op: "{op}" {" ".join(fields)} }}'


def const(name, dtype, shape, values):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    return node(name, "Const", dtype=f"type: {dtype}",
                value=f"tensor {{ dtype: {dtype} tensor_shape {{ {dims} }} {values} }}")


def graph(*nodes):
    return "".join(f"node {text}\n" for text in nodes)


def fill(sizes, dtype="DT_FLOAT", value="float_val: 1"):
    return graph(const("sizes", "DT_INT32", [len(sizes)], f"int_val: {sizes}"),
                 const("value", dtype, [], value),
                 node("y", "Fill", "sizes", "value", T=f"type: {dtype}"))


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


class Limits(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def refuses(self, arguments, *parts, room=GIGABYTE):
        def confine():
            resource.setrlimit(resource.RLIMIT_AS, (room, room))

        if SANITIZED and arguments[0] == "run":
            arguments += ["--memory-limit", "256M"]
        result = subprocess.run([RUNNEL, *arguments], cwd=self.folder, capture_output=True,
                                text=True, timeout=20, preexec_fn=None if SANITIZED else confine)
        self.assertEqual(result.returncode, 1, result.stderr)
        for part in parts:
            self.assertIn(part, result.stderr)

    def refuses_graph(self, text, *parts, feed=None):
        (self.folder / "model.pbtxt").write_text(text)
        feeds = ["--feed", f"x={feed}"] if feed else []
        self.refuses(["run", "model.pbtxt", "--fetch", "y", *feeds], *parts)

    def test_file_size(self):
        with open(self.folder / "model.pb", "wb") as file:
            file.truncate(3 * GIGABYTE)
        self.refuses(["inspect", "model.pb"], "model.pb", "3221225472")

    @unittest.skipIf(SANITIZED, "the address space cannot be limited")
    def test_many_small_messages_past_the_memory(self):
        attr = b"\x2a\x07\x0a\x01T\x12\x02\x30\x01"
        (self.folder / "model.pb").write_bytes((b"\x0a\x09" + attr) * 2_000_000)
        # Each limit makes another of a node's allocations the one that fails.
        for step in range(40):
            self.refuses(["inspect", "model.pb"], "model.pb", "out of memory",
                         room=(80 << 20) + step * 150_000)

    def test_rank(self):
        self.refuses_graph(fill([1] * 255), "254", "255")

    def test_element_count(self):
        self.refuses_graph(fill([GIGABYTE, GIGABYTE]), "[1073741824,1073741824]", "elements")

    def test_tensor_past_the_memory(self):
        self.refuses_graph(fill([GIGABYTE]), "out of memory", "4294967296 bytes")

    def test_constant_past_the_memory(self):
        self.refuses_graph(graph(const("y", "DT_FLOAT", [GIGABYTE], "float_val: 1")),
                           "out of memory")

    def test_text_past_the_memory(self):
        page = f'string_val: "{"x" * 100_000}"'
        self.refuses_graph(fill([100_000], "DT_STRING", page), "out of memory")
        self.refuses_graph(graph(const("y", "DT_STRING", [100_000], page)), "out of memory")

    def test_hash_table_past_the_memory(self):
        ints = "type: DT_INT32"
        bounds = [const(name, "DT_INT32", [], f"int_val: {value}")
                  for name, value in [("start", 0), ("end", 40_000_000), ("step", 1)]]
        self.refuses_graph(graph(*bounds, node("all", "Range", "start", "end", "step", Tidx=ints),
                                 node("y", "Unique", "all", T=ints)), "out of memory")

    def test_nesting_of_functions(self):
        def function(i):
            body = node("y", f"f{i + 1}", "x") if i < 5000 else node(
                "y", "Neg", "x", T="type: DT_FLOAT")
            return (f'function {{ signature {{ name: "f{i}"'
                    ' input_arg { name: "x" type: DT_FLOAT }'
                    f' output_arg {{ name: "y" type: DT_FLOAT }} }} node_def {body}'
                    ' ret { key: "y" value: "y:y:0" } }\n')

        library = f"library {{ {''.join(function(i) for i in range(5001))} }}"
        self.refuses_graph(
            graph(const("x", "DT_FLOAT", [], "float_val: 1"), node("y", "f0", "x")) + library,
            "100", "nest")

    def test_nesting_of_messages(self):
        depth = 100_000
        attr = 'func { attr { key: "f" value { ' * depth + "} } }" * depth
        self.refuses_graph(graph(node("y", "NoOp", f=attr)), "model.pbtxt", "deep")

    def test_image_pixels(self):
        header = struct.pack(">IIBBBBB", 100_000, 100_000, 8, 2, 0, 0, 0)
        (self.folder / "huge.png").write_bytes(
            b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) +
            png_chunk(b"IDAT", zlib.compress(b"\0")) + png_chunk(b"IEND", b""))
        self.refuses_graph(
            graph(node("x", "Placeholder", dtype="type: DT_STRING"), node("y", "DecodePng", "x")),
            "100000", "pixels", feed="@huge.png")

    def test_record_size(self):
        length = struct.pack("<Q", 1 << 40)
        (self.folder / "huge.tfrecord").write_bytes(length + masked_crc32c(length) + b"x" * 100)
        self.refuses(["records", "huge.tfrecord"], "huge.tfrecord", str(1 << 40))

    def test_array_that_its_file_cannot_hold(self):
        header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1000000, 1000000), }\n"
        (self.folder / "huge.npy").write_bytes(
            b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header)
        self.refuses_graph(graph(node("x", "Placeholder", dtype="type: DT_FLOAT"),
                                 node("y", "Identity", "x", T="type: DT_FLOAT")),
                           "huge.npy", "1000000", feed="huge.npy")


if __name__ == "__main__":
    unittest.main()

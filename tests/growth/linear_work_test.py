#!/usr/bin/env python3
"""Counts the instructions of each workload in workloads.cc, and checks how they grow."""

import collections
import os
import re
import subprocess
import unittest
from pathlib import Path

# When the size doubles, the added work doubles if it is linear, and grows fourfold if quadratic.
LINEAR = 2.3


class LinearWorkTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = Path(os.environ["TEST_TMPDIR"])
        subprocess.run(["valgrind", "--quiet", "--tool=callgrind",
                        f"--callgrind-out-file={folder}/counts", "tests/growth/workloads"],
                       check=True)
        counts = collections.defaultdict(list)
        for dump in sorted(folder.glob("counts.*"), key=lambda path: int(path.suffix[1:])):
            text = dump.read_text()
            name = re.search(r"Client Request: (\w+)", text)[1]
            counts[name].append(int(re.search(r"^summary: (\d+)", text, re.MULTILINE)[1]))
        cls.growth = {name: (c - b) / (b - a) for name, (a, b, c) in counts.items()}
        print(cls.growth)

    def test_a_chain_of_switches_is_lowered_with_linear_work(self):
        self.assertLess(self.growth["LowerAChainOfSwitches"], LINEAR)

    def test_a_long_separator_is_found_with_linear_work(self):
        self.assertLess(self.growth["SplitAtALongSeparator"], LINEAR)

    def test_many_signatures_are_loaded_with_linear_work(self):
        self.assertLess(self.growth["LoadManySignatures"], LINEAR)

    def test_quadratic_work_is_told_apart(self):
        self.assertGreater(self.growth["SplitNaively"], 3)


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""The rules of the race, with made-up times, and the writing of docs/performance.md."""

import re
import tempfile
import unittest
from pathlib import Path

from measure import machine, page
from race import contest


def race(times, **options):
    """Races for three rounds. Each runtime gives its `times` in order, and then the last again."""
    calls = []

    def time(mode):
        calls.append(mode)
        own = times[mode.runtime]
        micros = own[min(len(own), sum(call.runtime == mode.runtime for call in calls)) - 1]
        if micros is None:
            raise contest.Disqualified("wrong answer")
        return micros

    peers = [who for who in times if who != "runnel"]
    settings = contest.Settings(Path("runnel"), threads=2, rounds=3, seconds=1)
    return contest.run("graph", peers, settings, time, **options), calls


class ContestTest(unittest.TestCase):
    def test_a_far_slower_peer_keeps_its_first_time_and_a_close_one_may_still_win(self):
        times = {"xla": [900, 1], "tflite": [140, 80], "openvino": [100], "runnel": [500, 50, 40]}
        result, _ = race(times, one_thread_under_micros=0)
        self.assertEqual(result.micros, {"xla": 900, "tflite": 80, "openvino": 100, "runnel": 40})
        self.assertEqual(result.lead, 2)

    def test_a_wrong_answer_in_a_later_round_removes_the_time(self):
        result, _ = race({"openvino": [100], "runnel": [50, None, 50]})
        self.assertEqual(result.problems, {"runnel": "wrong answer"})
        self.assertIsNone(result.lead)

    def test_only_a_peer_with_short_calls_is_tried_on_one_thread(self):
        times = {"tensorflow": [10], "openvino": [30], "runnel": [1]}
        _, calls = race(times, one_thread_under_micros=20)
        alone = {mode for mode in calls if mode.threads == 1}
        self.assertEqual(alone, {contest.Mode("tensorflow", 1, on_caller=True)})


class PageTest(unittest.TestCase):
    def setUp(self):
        self.page = Path(self.enterContext(tempfile.TemporaryDirectory()), "page.md")

    def test_only_the_named_block_changes(self):
        text = "x\n<!-- measure a -->\n{}<!-- end a -->\ny\n<!-- measure ab -->\n2\n<!-- end ab -->"
        self.page.write_text(text.format("1\n"))
        page.replace(self.page, "a", r"| \1 |")
        self.assertEqual(self.page.read_text(), text.format("\n| \\1 |\n\n"))

    def test_a_block_without_its_end_is_refused(self):
        self.page.write_text("<!-- measure a -->\nprose\n")
        with self.assertRaisesRegex(ValueError, "markers for a"):
            page.replace(self.page, "a", "table")
        self.assertEqual(self.page.read_text(), "<!-- measure a -->\nprose\n")

    def test_every_figure_of_the_real_page_is_in_a_block_that_names_its_machine(self):
        text = Path("docs/performance.md").read_text()
        self.assertEqual(re.findall(r".*\b\d.*", page.BLOCK.sub("", text)), [])
        for block in page.BLOCK.finditer(text):
            self.assertIn("Measured on", block[0])


class MachineTest(unittest.TestCase):
    def test_the_generation_is_named(self):
        cpuinfo = ("vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\n"
                   "model name\t: AMD EPYC\nflags\t\t: fma hypervisor avx2\n")
        self.assertEqual(machine.describe_cpu(cpuinfo, 2),
                         "2 virtual cores of AMD EPYC (Zen 3, AVX2)")


if __name__ == "__main__":
    unittest.main()

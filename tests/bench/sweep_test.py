#!/usr/bin/env python3
"""The sweep covers the op registry, and sums up its times rightly. Nothing here is timed."""

import subprocess
import unittest

from race.contest import Result
from sweep import report
from sweep.recipes import RECIPES
from sweep.recipes.untimed import UNTIMED


class CoverageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        lines = subprocess.check_output(["cli/runnel", "ops"], text=True).splitlines()
        cls.registered = {line.split()[0] for line in lines}
        cls.timed = {recipe.op for recipe in RECIPES}

    def test_every_op_has_a_recipe_or_a_reason_to_have_none(self):
        self.assertEqual(self.registered - self.timed - set(UNTIMED), set(),
                         "give each a recipe in bench/sweep/recipes/, or a reason in untimed.py")

    def test_no_op_has_both(self):
        self.assertEqual(self.timed & set(UNTIMED), set())

    def test_every_name_is_an_op(self):
        self.assertEqual({*self.timed, *UNTIMED} - self.registered, set())

    def test_no_two_recipes_have_one_name(self):
        names = [(recipe.op, recipe.form) for recipe in RECIPES]
        self.assertEqual(len(names), len(set(names)))


def row(name, dtype, theirs, ours):
    return report.Row(Result(name, {"tensorflow": theirs, "runnel": ours}), dtype)


class ReportTest(unittest.TestCase):
    WRONG = report.Row(Result("a/wrong", {"tensorflow": 1}, {"runnel": "differs"}), "int8")
    SKIPPED = report.Row(Result("a/none", {}, {"tensorflow": "no kernel"}), "bool", is_skipped=True)
    ROWS = [row("a/x", "float32", 8, 1), row("a/y", "float32", 1, 2), row("b/z", "uint8", 2, 1),
            WRONG, SKIPPED]

    def test_a_cell_has_the_geometric_mean_and_the_least_lead(self):
        self.assertEqual(list(report.table(self.ROWS)), [
            "| Family | Graphs | float32 | other integers | All types |\n|---|--:|--:|--:|--:|",
            "| a | 2 | 2.00 (0.50) | - | 2.00 (0.50) |",
            "| b | 1 | - | 2.00 (2.00) | 2.00 (2.00) |",
            "| All families | 3 | 2.00 (0.50) | 2.00 (2.00) | 2.00 (0.50) |",
        ])

    def test_the_least_leads_come_first(self):
        _, *lines = report.worst_first(self.ROWS, 2)
        self.assertEqual([line.split()[0] for line in lines], ["a/y", "b/z"])

    def test_a_wrong_answer_is_a_failure_and_a_type_that_tensorflow_lacks_is_not(self):
        self.assertEqual(report.failures(self.ROWS), [self.WRONG.result])


if __name__ == "__main__":
    unittest.main()

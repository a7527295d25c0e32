"""Measures the tables of docs/performance.md, and writes them. scripts/measure runs it."""

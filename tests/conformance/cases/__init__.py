"""Families of cases. Each module has a function record(c), which takes a Recorder."""

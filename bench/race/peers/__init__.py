"""The other runtimes, each behind its fastest entry point."""

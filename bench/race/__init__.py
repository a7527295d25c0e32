"""Times Runnel beside other runtimes on the same graphs. scripts/race runs it."""

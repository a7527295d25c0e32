"""Times Runnel beside TensorFlow on many small graphs. scripts/sweep runs it."""

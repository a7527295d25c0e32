"""Records what TensorFlow makes of small graphs, and holds Runnel against it."""

"""Small .tflite files, with TensorFlow Lite's answers."""

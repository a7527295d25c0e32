"""Lists of types, for the ops whose signatures do not give one."""

FLOATS = ["float32", "float64", "float16", "bfloat16"]
INTEGERS = ["int32", "int64", "int8", "int16", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = [*FLOATS, *INTEGERS, "complex64", "complex128"]
ANY = [*NUMBERS, "bool", "string"]
FLOAT, COMPLEX, BOOL, STRING = ["float32"], ["complex64", "complex128"], ["bool"], ["string"]
PARTS = {"complex64": "float32", "complex128": "float64"}

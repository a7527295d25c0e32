"""Short names for NumPy's element types, and the groups that the cases run through."""

import ml_dtypes
import numpy as np

f16, f32, f64, bf16 = np.float16, np.float32, np.float64, np.dtype(ml_dtypes.bfloat16)
i8, i16, i32, i64 = np.int8, np.int16, np.int32, np.int64
u8, u16, u32, u64 = np.uint8, np.uint16, np.uint32, np.uint64
c64, c128, string = np.complex64, np.complex128, np.object_

FLOATS = [f32, f64, f16, bf16]
COMPLEX = [c64, c128]
INTS = [i32, i64, i8, u8, i16, u16, u32, u64]
ANY = [f32, i32, bool, string, f64, i64, u8, f16, i16, c64]

"""Compiles and links the Numba sample's kernel, which needs no GPU. pip_test.py runs it on the installed package."""

import numba_kernel
from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import cuda

SIGNATURE = "void(float32[:, ::1], uint64, int64)"

parts, _ = cuda.compile_all(
    numba_kernel.centre_and_scale, SIGNATURE, device=False, abi="numba", cc=(9, 0), output="ltoir"
)
objects = [part if isinstance(part, ObjectCode) else ObjectCode.from_ltoir(bytes(part)) for part in parts]
linker = Linker(*objects, options=LinkerOptions(arch="sm_90", link_time_optimization=True, ptx=True))
code = linker.link("ptx").code.decode()

# The block's sum shuffles, the grid's maximum waits for other blocks, and neither is left as a call.
assert "shfl.sync" in code and "ld.acquire.gpu" in code
assert "block_sum" not in code and "grid_max" not in code

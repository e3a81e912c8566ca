"""A block's and a grid's reduction in Numba kernels, by way of a CUDA source that Numba links in."""

import sys

import gridfold

CANNOT_RUN = 77

try:
    import numpy
    from numba import cuda
except ImportError as error:
    print(f"This sample needs numba-cuda: {error}")
    sys.exit(CANNOT_RUN)

# Numba calls a function that writes its result through its first argument, and returns 0.
SOURCE = cuda.CUSource(r"""
#include <gridfold/device.cuh>
namespace gf = gridfold;
namespace cg = cooperative_groups;

extern "C" __device__ int block_sum(float* result, float x) {
  *result = gf::all_reduce(cg::this_thread_block(), x, gf::sum{});
  return 0;
}

extern "C" __device__ int grid_max(float* result, float x, void* scratch, long long scratch_bytes) {
  *result = gf::all_reduce(cg::this_grid(), x, gf::maximum{}, gf::workspace_ref(scratch, scratch_bytes));
  return 0;
}
""")

cuda.config.CUDA_NVRTC_EXTRA_SEARCH_PATHS = gridfold.get_include()
block_sum = cuda.declare_device("block_sum", "float32(float32)", link=SOURCE)
grid_max = cuda.declare_device("grid_max", "float32(float32, uint64, int64)", link=SOURCE, use_cooperative=True)


def centre_and_scale(rows: "cuda.devicearray.DeviceNDArray", scratch: int, scratch_bytes: int) -> None:
    """Takes each row's mean from it, and divides all by the largest magnitude. A block has a row."""
    x = rows[cuda.blockIdx.x, cuda.threadIdx.x]
    x -= block_sum(x) / numpy.float32(cuda.blockDim.x)
    rows[cuda.blockIdx.x, cuda.threadIdx.x] = x / grid_max(abs(x), scratch, scratch_bytes)


def main() -> int:
    if not cuda.is_available():
        print("This sample needs a GPU")
        return CANNOT_RUN

    kernel = cuda.jit(centre_and_scale)
    scratch = cuda.to_device(numpy.zeros(1 << 20, dtype=numpy.uint8))  # zeroed once, then reused
    address = numpy.uint64(scratch.__cuda_array_interface__["data"][0])
    for count, width in ((cuda.get_current_device().MULTIPROCESSOR_COUNT, 256), (3, 77)):
        values = numpy.random.default_rng(width).standard_normal((count, width), dtype=numpy.float32)
        rows = cuda.to_device(values)
        kernel[count, width](rows, address, scratch.nbytes)
        centred = values - values.mean(axis=1, keepdims=True)
        numpy.testing.assert_allclose(rows.copy_to_host(), centred / abs(centred).max(), atol=1e-6)
        print(f"{count} rows of {width} match NumPy")
    return 0


if __name__ == "__main__":
    sys.exit(main())

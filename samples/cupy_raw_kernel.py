"""A grid reduction in a CuPy RawKernel, with a CuPy array as its workspace."""

import sys

import gridfold

CANNOT_RUN = 77

SOURCE = r"""
#include <gridfold/device.cuh>
namespace gf = gridfold;

extern "C" __global__ void normalize(float* x, long long n, char* scratch, long long scratch_bytes) {
  const auto grid = cooperative_groups::this_grid();
  const gf::workspace_ref ws(scratch, scratch_bytes);
  const float peak = gf::all_reduce(grid, gf::items(x, n).map([](float v) { return fabsf(v); }), gf::maximum{}, ws);
  for (long long i = grid.thread_rank(); i < n; i += grid.num_threads()) x[i] /= peak;
}
"""


def main() -> int:
    try:
        import cupy

        sms = cupy.cuda.Device().attributes["MultiProcessorCount"]
    except (ImportError, RuntimeError) as error:
        print(f"This sample needs CuPy and a GPU: {error}")
        return CANNOT_RUN

    options = ("-std=c++17", f"-I{gridfold.get_include()}")
    kernel = cupy.RawKernel(SOURCE, "normalize", options=options, enable_cooperative_groups=True)
    scratch = cupy.zeros(1 << 20, dtype=cupy.uint8)  # zeroed once, then reused
    for n in (1_000_003, 77):
        x = cupy.random.default_rng(n).standard_normal(n, dtype=cupy.float32)
        expected = x / abs(x).max()
        kernel((sms,), (256,), (x, cupy.int64(n), scratch, cupy.int64(scratch.nbytes)))
        cupy.testing.assert_allclose(x, expected, rtol=1e-6)
        print(f"{n} values match CuPy")
    return 0


if __name__ == "__main__":
    sys.exit(main())

// With -rdc, a callable in one of the library's kernels may launch children. A kernel that does so must not trigger its
// dependents: that hangs, so it is checked here and never run.
#include <gridfold/arch/dependent_launch.cuh>

// PTX holds_the_next_back: 1 griddepcontrol.wait, 0 griddepcontrol.launch_dependents
extern "C" __global__ void holds_the_next_back() { gridfold::detail::await_earlier_kernels(); }

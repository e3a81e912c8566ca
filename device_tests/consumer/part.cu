// One part of a program whose parts are built in different ways. PART names it.
#include "part.hpp"

#include <gridfold/gridfold.cuh>

// Every part makes this same instance of the launcher, which the linker would merge but for the inline namespace.
gridfold::status PART(const float* items, int count, float* out, gridfold::workspace_ref workspace,
                      const void** launcher) {
  const auto range = gridfold::items(items, count);
  const auto launch = gridfold::launch_reduce<gridfold::reduce_method::single_pass,
                                              std::remove_const_t<decltype(range)>, gridfold::sum, float*>;
  *launcher = reinterpret_cast<const void*>(launch);
  return launch(range, {}, out, workspace, {});
}

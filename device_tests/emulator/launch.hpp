// The runtime's calls that need a kernel's type. runtime.cpp has the others.
#pragma once

#include "machine.hpp"

#include <gridfold/arch/target.cuh>

#include <cuda_runtime.h>

#include <typeinfo>
#include <utility>

namespace emulator {

// Launch bounds mean nothing to a host compiler. Those of a launcher's kernel follow from its job.
template <class Kernel, class = void>
inline constexpr int max_threads_of = 1024;
template <class Job, class Workspace>
inline constexpr int max_threads_of<void (*)(Job, Workspace), std::void_t<decltype(Job::needs)>> =
    Job::needs.max_threads;

// Each thread gets its own copy of the arguments.
template <class... Params>
std::function<void()> bound(void (*kernel)(Params...), std::enable_if_t<true, Params>... args) {
  return [=] { kernel(args...); };
}

struct kernel_facts {
  const void* address;
  const char* name; // its mangled type
  int max_threads, architecture;

  template <class Kernel>
  kernel_facts(Kernel* kernel) // NOLINT(google-explicit-constructor)
      : address(reinterpret_cast<const void*>(kernel)),
        name(typeid(kernel).name()),
        max_threads(max_threads_of<Kernel*>),
        architecture(GRIDFOLD_DETAIL_ARCH / 10) {}
};

cudaError_t attributes_of(cudaFuncAttributes* attributes, kernel_facts kernel);
cudaError_t submit(const cudaLaunchConfig_t& config, kernel_facts kernel, std::function<void()> call);

template <class... Params, class... Args>
cudaError_t launch_kernel(const cudaLaunchConfig_t* config, void (*kernel)(Params...), Args&&... args) {
  return submit(*config, kernel, emulator::bound(kernel, std::forward<Args>(args)...));
}

} // namespace emulator

template <class... Params>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Params...), cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}

#define cudaFuncGetAttributes emulator::attributes_of
#define cudaLaunchKernelEx emulator::launch_kernel

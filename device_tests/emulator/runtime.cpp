// The CUDA runtime, linked in place of the real one. Work runs as it is submitted, or is kept for a graph, so streams
// never overlap. One host thread may use it.
#include "launch.hpp"
#include "state.hpp"

#include <cstdio>

// NOLINTBEGIN(bugprone-throwing-static-initialization)
struct CUgraphNode_st {
  std::function<void()> work;
  cudaKernelNodeParams kernel; // its `func` is the name
};
struct CUgraph_st {
  std::vector<CUgraphNode_st> nodes;
};
struct CUgraphExec_st : CUgraph_st {};
struct CUstream_st {};
struct CUevent_st {};

namespace {

constexpr int default_shared_bytes = 48 << 10;
constexpr int most_shared_bytes = 227 << 10;

struct device_memory {
  emulator::allocation whole;
  const unsigned char *first, *end; // of its array
};

std::map<const void*, device_memory, std::greater<>> allocations;
std::map<const void*, int> raised_shared_limits;
std::map<cudaStream_t, CUgraph_st> captures;
std::string first_fault; // as on a GPU, it fails all that follows
cudaError_t last_error = cudaSuccess;

cudaError_t refuse(cudaError_t code) { return last_error = code; }
cudaError_t outcome() { return first_fault.empty() ? cudaSuccess : cudaErrorLaunchFailure; }

cudaError_t on_stream(cudaStream_t stream, std::function<void()> work, cudaKernelNodeParams kernel = {}) {
  const cudaError_t before = outcome();
  if (const auto capture = captures.find(stream); capture != captures.end()) {
    capture->second.nodes.push_back({std::move(work), kernel});
  } else if (before == cudaSuccess) {
    work();
  }
  return before;
}

device_memory* memory_around(const void* address) {
  const auto below = allocations.lower_bound(address);
  return below != allocations.end() && below->second.whole.holds(address) ? &below->second : nullptr;
}

int shared_limit_of(const void* kernel) {
  return raised_shared_limits.try_emplace(kernel, default_shared_bytes).first->second;
}

int blocks_per_sm(int threads, std::size_t shared_bytes) {
  const auto by_memory = static_cast<int>(most_shared_bytes / std::max<std::size_t>(shared_bytes, 1));
  return std::min({emulator::blocks_per_sm, emulator::threads_per_sm / 32 / ((threads + 31) / 32), by_memory});
}

} // namespace
// NOLINTEND(bugprone-throwing-static-initialization)

namespace emulator {

void reset(std::uint64_t seed) {
  sms = usual_sms;
  first_fault.clear();
  last_error = cudaSuccess;
  seed_scheduler(seed);
}

void confine_array(const void* first, std::size_t bytes) {
  device_memory& around = *memory_around(first);
  around.first = static_cast<const unsigned char*>(first);
  around.end = around.first + bytes;
}

bool leaves_its_array(const void* address, std::size_t bytes) {
  const device_memory* around = memory_around(address);
  return around != nullptr &&
         (address < around->first || static_cast<const unsigned char*>(address) + bytes > around->end);
}

cudaError_t attributes_of(cudaFuncAttributes* attributes, kernel_facts kernel) {
  *attributes = {};
  attributes->maxThreadsPerBlock = kernel.max_threads;
  attributes->ptxVersion = kernel.architecture;
  attributes->maxDynamicSharedSizeBytes = shared_limit_of(kernel.address);
  return cudaSuccess;
}

cudaError_t submit(const cudaLaunchConfig_t& config, kernel_facts kernel, std::function<void()> call) {
  grid_launch launch{config.gridDim, config.blockDim, config.dynamicSmemBytes, 1, false, std::move(call)};
  for (unsigned k = 0; k < config.numAttrs; ++k) {
    const cudaLaunchAttribute& attribute = config.attrs[k];
    if (attribute.id == cudaLaunchAttributeCooperative) launch.is_cooperative = attribute.val.cooperative != 0;
    if (attribute.id == cudaLaunchAttributeClusterDimension) launch.cluster_blocks = attribute.val.clusterDim.x;
  }
  const auto blocks = static_cast<long long>(size_of(launch.blocks));
  const auto threads = static_cast<int>(size_of(launch.threads));
  if (blocks == 0 || threads == 0 || threads > kernel.max_threads || launch.blocks.x % launch.cluster_blocks != 0)
    return refuse(cudaErrorInvalidConfiguration);
  if (launch.shared_bytes > static_cast<std::size_t>(shared_limit_of(kernel.address)))
    return refuse(cudaErrorInvalidValue);
  if (launch.is_cooperative && blocks > sms * ::blocks_per_sm(threads, launch.shared_bytes))
    return refuse(cudaErrorCooperativeLaunchTooLarge);

  const cudaKernelNodeParams node{const_cast<char*>(kernel.name),
                                  launch.blocks,
                                  launch.threads,
                                  static_cast<unsigned>(launch.shared_bytes),
                                  nullptr,
                                  nullptr};
  return on_stream(config.stream, [=] { first_fault = run(launch); }, node);
}

} // namespace emulator

// Errors

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t code) {
  static std::string text;
  text = code == cudaErrorLaunchFailure ? first_fault : "CUDA error " + std::to_string(code);
  return text.c_str();
}

// The device

cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : refuse(cudaErrorInvalidDevice); }
cudaError_t cudaDeviceSynchronize() { return outcome(); }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const std::map<cudaDeviceAttr, int> known = {{cudaDevAttrMultiProcessorCount, emulator::sms},
                                               {cudaDevAttrMaxBlocksPerMultiprocessor, emulator::blocks_per_sm},
                                               {cudaDevAttrMaxSharedMemoryPerBlockOptin, most_shared_bytes}};
  return *value = known.at(attribute), cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "an emulated GPU");
  properties->major = 9;
  properties->multiProcessorCount = emulator::sms;
  properties->sharedMemPerBlockOptin = most_shared_bytes;
  properties->totalGlobalMem = std::size_t{1} << 30;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetLimit(std::size_t* value, cudaLimit limit) {
  return *value = 2048,
         limit == cudaLimitDevRuntimePendingLaunchCount ? cudaSuccess : refuse(cudaErrorUnsupportedLimit);
}

// There is no driver, so there are no green contexts.
#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char*, void** found, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult*) {
#else
cudaError_t cudaGetDriverEntryPoint(const char*, void** found, unsigned long long, cudaDriverEntryPointQueryResult*) {
#endif
  return *found = nullptr, cudaSuccess;
}

// Kernels

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value > most_shared_bytes) return refuse(cudaErrorInvalidValue);
  return raised_shared_limits[kernel] = value, cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int threads,
                                                                   std::size_t shared_bytes, unsigned) {
  return *blocks = blocks_per_sm(threads, shared_bytes), cudaSuccess;
}

// Only a kernel with __cluster_dims__ is asked about, and a host compiler drops that attribute.
cudaError_t cudaOccupancyMaxActiveClusters(int*, const void*, const cudaLaunchConfig_t*) {
  return refuse(cudaErrorNotSupported);
}

// Memory

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  emulator::allocation made(bytes);
  unsigned char* first = made.data();
  allocations.emplace(first, device_memory{std::move(made), first, first + bytes});
  *memory = first;
  return outcome();
}

cudaError_t cudaFree(void* memory) {
  const auto freed = allocations.extract(memory);
  if (!freed) return memory == nullptr ? cudaSuccess : refuse(cudaErrorInvalidValue);
  if (!freed.mapped().whole.has_clean_bands()) first_fault = "a write outside an allocation";
  return outcome();
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  *attributes = {};
  if (memory_around(address) != nullptr) attributes->type = cudaMemoryTypeDevice;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  return on_stream(stream, [=] { std::fill_n(static_cast<char*>(memory), bytes, value); });
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
  return on_stream(stream, [=] { std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to)); });
}
cudaError_t cudaMemset(void* memory, int value, std::size_t bytes) { return cudaMemsetAsync(memory, value, bytes); }
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind);
}

// Streams and events

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return *stream = new CUstream_st, cudaSuccess; }
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return outcome(); }
cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* number) {
  return *number = reinterpret_cast<std::uintptr_t>(stream), cudaSuccess;
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return *event = new CUevent_st, cudaSuccess; }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }

// Graphs, each of one stream

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return captures[stream] = {}, cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = new CUgraph_st(captures.at(stream));
  return captures.erase(stream), cudaSuccess;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return *status = captures.count(stream) != 0 ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone,
         cudaSuccess;
}
#if CUDART_VERSION >= 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long*,
                                     cudaGraph_t*, const cudaGraphNode_t**, const cudaGraphEdgeData**, std::size_t*) {
#else
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long*,
                                     cudaGraph_t*, const cudaGraphNode_t**, std::size_t*) {
#endif
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, unsigned long long) {
  return *ready = new CUgraphExec_st{*graph}, cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  const cudaError_t before = outcome();
  for (const CUgraphNode_st& node : graph->nodes) on_stream(stream, node.work, node.kernel);
  return before;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return delete graph, cudaSuccess; }

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  *count = std::min(*count, graph->nodes.size());
  for (std::size_t k = 0; k < *count; ++k) nodes[k] = &graph->nodes[k];
  return cudaSuccess;
}
cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* kernel) {
  return *kernel = node->kernel, cudaSuccess;
}
cudaError_t cudaFuncGetName(const char** name, const void* kernel) {
  return *name = static_cast<const char*>(kernel), cudaSuccess;
}

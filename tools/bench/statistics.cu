// Statistics of columns and of several arrays at once, beside hand-written kernels and the memory floor.
#include "peers/statistics.cuh"

#include "rows.cuh"

#include <clip_gradients.cuh>

namespace bench {
namespace {

__global__ void reference_variance(const bf16* x, int rows, int channels, float* variance) {
  const auto item = [&](int row) { return exact(x[static_cast<std::size_t>(row) * channels + blockIdx.x]); };
  const double mean = reference_sum(rows, item) / rows;
  const double squares = reference_sum(rows, [&](int row) { return (item(row) - mean) * (item(row) - mean); });
  if (threadIdx.x == 0) variance[blockIdx.x] = static_cast<float>(squares / rows);
}

template <class T>
__global__ void reference_dot_kernel(const T* x, const T* y, std::size_t count, double* parts) {
  const std::size_t share = (count + gridDim.x - 1) / gridDim.x, first = blockIdx.x * share;
  const double sum = reference_sum(static_cast<int>(share), [&](int i) {
    return first + i < count ? exact(x[first + i]) * exact(y[first + i]) : 0;
  });
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

template <class T>
device_array<float> reference_dot(const T* x, const T* y, std::size_t count) {
  const device_array<double> parts(1024);
  reference_dot_kernel<<<parts.size(), reference_threads>>>(x, y, count, parts.data());
  double total = 0;
  for (const double part : parts.read()) total += part;
  return device_array<float>(std::vector<float>{static_cast<float>(total)});
}

struct arrays {
  device_array<bf16> in = bell_array<bf16>(most_row_items, 1, 1);
  device_array<float> found{4096}, expected{4096}, partials{1 << 22}, totals{8192};
  gf::workspace workspace;
};

struct variance_into {
  float* out;
  __device__ void operator()(std::int64_t column, gf::moments_result<float> stats) const {
    out[column] = stats.variance();
  }
};

struct less_mean {
  const float* means;
  __host__ __device__ float operator()(std::int64_t, std::int64_t column, bf16 v) const {
    return float(v) - means[column];
  }
};

void batch_norm(report& out, const arrays& a, row_shape shape, bool mapped) {
  const int channels = shape.width;
  row_job job((mapped ? "the same by enumerate and map, " : "BatchNorm statistics, ") + shape.name(), shape.items());
  reference_variance<<<channels, reference_threads>>>(a.in.data(), shape.rows, channels, a.expected.data());
  job.expect(a.found.data(), a.expected.data(), channels, {1e-3F, 0.1F});
  job.read_as_floor(a.in.data());
  const int sms = support::gpu().multiProcessorCount;
  for (const int blocks : {sms, 2 * sms}) {
    job.by_hand([&](std::size_t at) {
      peers::batch_norm_partials<<<blocks, peers::batch_norm_threads, 0, job.stream>>>(a.in.data() + at, shape.rows,
                                                                                       channels, a.partials.data());
      peers::column_sums<<<2 * channels / 32, 256, 0, job.stream>>>(a.partials.data(), blocks, 2 * channels,
                                                                    a.totals.data());
      peers::batch_norm_variance<<<1, 256, 0, job.stream>>>(a.totals.data(), shape.rows, channels, a.found.data());
    });
  }
  const device_array<float> means(std::vector<float>(channels, 0.25F));
  job.ours("", [&](std::size_t at) {
    const auto launch = [&](const auto& matrix) {
      gf::launch_column_reduce(matrix, gf::moments{}, variance_into{a.found.data()}, a.workspace,
                               gf::launch_options{}.stream(job.stream))
          .check();
    };
    const auto matrix = gf::matrix(a.in.data() + at, shape.rows, channels);
    mapped ? launch(matrix.enumerate().map(less_mean{means.data()})) : launch(matrix);
  });
  job.finish(out);
}

// GPT-2: the two embeddings; for each layer a norm, the attention's projections, a norm and the MLP's; the last norm.
std::vector<int> model_tensor_sizes() {
  constexpr int d = 768;
  std::vector<int> sizes = {50304 * d, 1024 * d};
  for (int layer = 0; layer < 12; ++layer)
    sizes.insert(sizes.end(), {d, d, 3 * d * d, 3 * d, d * d, d, d, d, 4 * d * d, 4 * d, 4 * d * d, d});
  sizes.insert(sizes.end(), {d, d});
  return sizes;
}

// The sizes add up to 200 MB or more, so there is one set of input.
void gradient_norm(report& out, const arrays& a, const std::vector<int>& sizes) {
  constexpr int chunk_items = 65536;
  std::vector<peers::tensor_chunk> chunks;
  std::vector<bf16*> pointers;
  std::size_t items = 0;
  for (const int size : sizes) {
    pointers.push_back(a.in.data() + items);
    for (int done = 0; done < size; done += chunk_items)
      chunks.push_back({pointers.back() + done, std::min(chunk_items, size - done)});
    items += size;
  }
  const device_array<peers::tensor_chunk> table(chunks);
  const device_array<bf16*> device_pointers(pointers);
  const device_array<int> device_sizes(sizes);
  const auto expected = reference_dot(a.in.data(), a.in.data(), items);

  row_job job(format("gradient norm of %zu tensors", sizes.size()), items);
  job.expect(a.found.data(), expected.data(), 1, {1e-4F, 1});
  job.read_as_floor(a.in.data());
  for (const int threads : {256, 512, 1024}) {
    job.by_hand([&](std::size_t) {
      peers::chunk_squares<<<chunks.size(), threads, 0, job.stream>>>(table.data(), a.partials.data());
      peers::sum_partials<<<1, peers::sum_partials_threads, 0, job.stream>>>(
          a.partials.data(), static_cast<int>(chunks.size()), a.found.data());
    });
  }
  job.ours("", [&](std::size_t) {
    rows::launch_squared_norm({device_pointers.data(), device_sizes.data(), static_cast<int>(sizes.size())},
                              a.found.data(), a.workspace, gf::launch_options{}.stream(job.stream))
        .check();
  });
  job.finish(out);
}

struct multiply {
  template <class T>
  __host__ __device__ float operator()(T a, T b) const {
    return static_cast<float>(a) * static_cast<float>(b);
  }
};

// The second array starts `shift` items past a vector's edge.
template <class T>
void dot(report& out, const arrays& a, const T* x, const char* type, int shift) {
  constexpr std::size_t half = (1 << 27) / sizeof(T), count = half - 8;
  const auto expected = reference_dot(x, x + half + shift, count);
  row_job job(format("dot product by zip, 2 x 128 MB of %s%s", type, shift != 0 ? ", aligned differently" : ""),
              2 * half, sizeof(T));
  job.expect(a.found.data(), expected.data(), 1, {1e-4F, 1000});
  job.read_as_floor(x);
  job.ours("", [&](std::size_t) {
    gf::launch_reduce(gf::zip(gf::items(x, count), gf::items(x + half + shift, count)).map(multiply{}), gf::sum{},
                      a.found.data(), a.workspace, gf::launch_options{}.stream(job.stream))
        .check();
  });
  job.finish(out);
}

__global__ void negate(const bf16* x, std::size_t count, bf16* y) {
  gf::store(cg::this_grid(), gf::items(x, count).map([](bf16 v) { return -float(v); }), y);
}

struct negated {
  const bf16* x;
  __device__ bf16 operator()(std::size_t i) const { return bf16(-float(x[i])); }
};

void store(report& out, const arrays& a) {
  constexpr std::size_t count = most_row_items / 2;
  const device_array<bf16> found(count), expected(count);
  support::fill(expected.data(), count, negated{a.in.data()});
  row_job job("store of a mapped range, 256 MB", count);
  job.expect(found.data(), expected.data(), count, {0, 1});
  job.copy_as_floor(a.in.data(), found.data());
  for (const int blocks : {4 * support::gpu().multiProcessorCount, static_cast<int>(count / (256 * 32))}) {
    job.ours(format("%d blocks", blocks),
             [&](std::size_t) { negate<<<blocks, 256, 0, job.stream>>>(a.in.data(), count, found.data()); });
  }
  job.finish(out);
}

void statistics(report& out) {
  const arrays a;
  batch_norm(out, a, {802816, 64}, false);
  batch_norm(out, a, {802816, 64}, true);
  batch_norm(out, a, {200704, 256}, false);
  batch_norm(out, a, {12544, 2048}, false);
  gradient_norm(out, a, model_tensor_sizes());
  std::vector<int> many(2000, 1024);
  many[0] = 120 << 20;
  gradient_norm(out, a, many);
  const auto floats = bell_array<float>(1 << 26, 1, 2);
  for (const int shift : {0, 1}) {
    dot(out, a, floats.data(), "floats", shift);
    dot(out, a, a.in.data(), "bfloat16", shift);
  }
  store(out, a);
}

const registration suite("statistics", statistics);

} // namespace
} // namespace bench

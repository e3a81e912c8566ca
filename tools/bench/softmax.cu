// The samples' softmax, cross-entropy and log-sum-exp, beside hand-written kernels and the memory floor.
#include "peers/softmax.cuh"

#include "rows.cuh"

#include <softmax.cuh>

namespace bench {
namespace {

// With targets it gives the cross-entropy's gradient.
__global__ void reference_softmax(const bf16* x, const int* targets, int width, bf16* y, float* log_sums) {
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto term = [&](int i) { return exp(exact(x[start + i])); };
  const double sum = reference_sum(width, term);
  if (threadIdx.x == 0) log_sums[blockIdx.x] = static_cast<float>(log(sum));
  for (int i = static_cast<int>(threadIdx.x); i < width; i += reference_threads)
    y[start + i] = bf16(term(i) / sum - (targets != nullptr && i == targets[blockIdx.x] ? 1 : 0));
}

struct arrays {
  static constexpr std::size_t most_rows = 4096;
  device_array<bf16> logits = bell_array<bf16>(most_row_items, 3, 1), out{most_row_items}, expected{most_row_items};
  device_array<float> sums{most_rows}, expected_sums{most_rows};
  device_array<int> targets{std::vector<int>(most_rows, 777)};
};

// Calls f(shape) for each cluster that holds the row with N items for each thread.
template <class Kernel, class F>
void for_each_cluster(Kernel kernel, int width, int n, const F& f) {
  for (const int blocks : {1, 2, 4, 8, 16}) {
    const support::cluster_shape shape{static_cast<unsigned>(blocks), threads_for(width, n, blocks)};
    if (shape.threads >= 96 && launches_with(kernel, shape.threads)) f(shape);
  }
}

void softmax(report& out, const arrays& a, row_shape shape, bool gradient) {
  row_job job((gradient ? "cross-entropy and gradient, " : "softmax, ") + shape.name(), shape.items());
  reference_softmax<<<shape.rows, reference_threads>>>(a.logits.data(), gradient ? a.targets.data() : nullptr,
                                                       shape.width, a.expected.data(), a.expected_sums.data());
  job.expect(a.out.data(), a.expected.data(), shape.items(), {0.02F, 1e-20F});
  job.copy_as_floor(a.logits.data(), a.out.data());
  for_each_of<32, 64>([&](auto n) {
    constexpr int count = decltype(n)::value;
    const auto name = [&](support::cluster_shape cluster) {
      return format("N = %d, %u blocks", count, cluster.blocks);
    };
    if (gradient) {
      for_each_cluster(rows::cross_entropy<count>, shape.width, count, [&](support::cluster_shape cluster) {
        job.ours(name(cluster), [&](std::size_t at) {
          support::launch_clusters(rows::cross_entropy<count>, shape.rows, cluster, job.stream, a.logits.data() + at,
                                   a.targets.data(), a.sums.data(), a.out.data() + at, shape.width);
        });
      });
      return;
    }
    for_each_cluster(peers::cluster_softmax<count / 8>, shape.width, count, [&](support::cluster_shape cluster) {
      job.by_hand([&](std::size_t at) {
        support::launch_clusters(peers::cluster_softmax<count / 8>, shape.rows, cluster, job.stream,
                                 a.logits.data() + at, shape.width, a.out.data() + at);
      });
    });
    for_each_cluster(rows::softmax<count>, shape.width, count, [&](support::cluster_shape cluster) {
      job.ours(name(cluster), [&](std::size_t at) {
        support::launch_clusters(rows::softmax<count>, shape.rows, cluster, job.stream, a.logits.data() + at,
                                 a.out.data() + at, shape.width);
      });
    });
  });
  job.finish(out);
}

void log_sum_exp(report& out, const arrays& a, row_shape shape) {
  row_job job("log_sum_exp, " + shape.name(), shape.items());
  reference_softmax<<<shape.rows, reference_threads>>>(a.logits.data(), nullptr, shape.width, a.expected.data(),
                                                       a.expected_sums.data());
  job.expect(a.sums.data(), a.expected_sums.data(), shape.rows, {1e-5F, 1});
  job.read_as_floor(a.logits.data());
  for (const int threads : {128, 256, 512, 1024}) {
    job.by_hand([&](std::size_t at) {
      peers::log_sum_exp<<<shape.rows, threads, 0, job.stream>>>(a.logits.data() + at, shape.width, a.sums.data());
    });
    job.ours(format("%d threads", threads), [&](std::size_t at) {
      rows::log_sum_exp<<<shape.rows, threads, 0, job.stream>>>(a.logits.data() + at, a.sums.data(), shape.width);
    });
  }
  job.finish(out);
}

void softmaxes(report& out) {
  const arrays a;
  for (const row_shape shape : {row_shape{4096, 50257}, {2048, 128256}}) log_sum_exp(out, a, shape);
  if (support::gpu().major < 9) return out.skip("softmax", "clusters need compute capability 9.0");
  for (const row_shape shape : {row_shape{1, 128256}, {4096, 32000}, {4096, 50257}, {2048, 128256}})
    softmax(out, a, shape, false);
  softmax(out, a, {4096, 50257}, true);
}

const registration suite("softmax", softmaxes);

} // namespace
} // namespace bench

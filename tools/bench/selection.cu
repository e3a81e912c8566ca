// Medians and sampling, beside hand-written kernels, and on data that crowds a histogram.
#include "peers/selection.cuh"

#include "rows.cuh"

#include <support/values.hpp>
#include <top_p.cuh>

#include <numeric>

namespace bench {
namespace {

enum class data : unsigned char { random, equal, crowded, rising };

// The sizes of a robust fit's residuals, one in 20 of them wild.
template <class T>
struct residuals {
  data kind = data::random;
  __device__ T operator()(std::size_t i) const {
    const double wild = support::hash(i, 5) % 20 == 0 ? 50 : 1;
    if (kind == data::equal) return T(1.5F);
    if (kind == data::crowded) return T(wild + static_cast<double>(support::hash(i, 6) % 3) * 0x1p-20);
    if (kind == data::rising) return T(static_cast<double>(i % 4096));
    return T(fabs(support::uniform(i, 7) + support::uniform(i, 8)) * wild);
  }
};

enum class way : unsigned char { range, held, quantile, weighted, warp };

template <way Way, class T>
__global__ void medians_of_rows(const T* items, int width, float* medians) {
  const auto block = cg::this_thread_block();
  const T* row = items + std::size_t{blockIdx.x} * width;
  if constexpr (Way == way::warp) {
    const auto warp = cg::tiled_partition<32>(block);
    const std::size_t own = std::size_t{blockIdx.x} * warp.meta_group_size() + warp.meta_group_rank();
    const auto median = gf::select(warp, gf::load<8>(warp, items + own * width, width), width / 2);
    if (warp.thread_rank() == 0) medians[own] = *median;
  } else {
    float median = 0;
    if constexpr (Way == way::range) {
      median = static_cast<float>(*gf::select(block, gf::items(row, width), width / 2));
    } else if constexpr (Way == way::held) {
      median = *gf::select(block, gf::load<16>(block, row, width), width / 2);
    } else if constexpr (Way == way::quantile) {
      median = gf::quantile(block, gf::items(row, width), 0.5);
    } else {
      median = *gf::select_weighted(block, gf::zip(gf::items(row, width), gf::items(row, width)), 0.5);
    }
    if (threadIdx.x == 0) medians[blockIdx.x] = median;
  }
}

// By a sort on the host, for the first rows.
template <class T>
device_array<float> reference_medians(const device_array<T>& items, row_shape shape, way how) {
  std::vector<float> medians;
  for (std::size_t start = 0; start < shape.items(); start += shape.width) {
    const auto host = items.read(start, shape.width);
    std::vector<double> row(host.begin(), host.end());
    std::size_t place = row.size() / 2;
    if (how == way::quantile || how == way::weighted) {
      std::sort(row.begin(), row.end());
    } else {
      std::nth_element(row.begin(), row.begin() + shape.width / 2, row.end());
    }
    if (how == way::weighted) {
      std::vector<double> running(row.size());
      std::partial_sum(row.begin(), row.end(), running.begin());
      place = std::lower_bound(running.begin(), running.end(), running.back() / 2) - running.begin();
    }
    medians.push_back(static_cast<float>(how == way::quantile ? (row[place - 1] + row[place]) / 2 : row[place]));
  }
  return device_array<float>(medians);
}

// Floats in rows of 4096 have the hand-written kernel as their peer, and other rows a read.
template <way Way, class T = float>
row medians(data kind, row_shape shape = {2048, 4096}) {
  const device_array<T> items(most_row_items / sizeof(T));
  support::fill(items.data(), items.size(), residuals<T>{kind});
  const auto expected = reference_medians(items, {16, shape.width}, Way);
  const device_array<float> found(shape.rows);
  row_job job(shape.name(), shape.items(), sizeof(T));
  job.expect(found.data(), expected.data(), expected.size(), {0, 1});
  job.read_as_floor(items.data());
  if constexpr (std::is_same_v<T, float> && (Way == way::range || Way == way::held)) {
    job.by_hand([&](std::size_t at) {
      peers::row_medians<<<shape.rows, 256, 0, job.stream>>>(items.data() + at, found.data());
    });
  }
  job.ours("", [&](std::size_t at) {
    medians_of_rows<Way><<<Way == way::warp ? shape.rows / 8 : shape.rows, 256, 0, job.stream>>>(
        items.data() + at, shape.width, found.data());
  });
  return job.shape();
}

template <way Way, class T = float>
void on_any_data(report& out, const std::string& what, row_shape shape = {2048, 4096}) {
  const row random = medians<Way, T>(data::random, shape);
  out.add(what + ", " + shape.name(), random.ours, {random.peer});
  entry slowest;
  for (const auto& [kind, name] :
       {std::pair{data::equal, "equal"}, {data::crowded, "crowded"}, {data::rising, "rising"}}) {
    const support::timing time = medians<Way, T>(kind, shape).ours;
    if (time.microseconds > slowest.time.microseconds) slowest = {name, time};
  }
  out.add(what + ", on the slowest data", slowest.time, {{"random items", random.ours}}, slowest.name + " items");
}

__global__ void median_by_grid(const float* items, int count, float* median, gf::workspace_ref ws) {
  const auto grid = cg::this_grid();
  const auto found = gf::select(grid, gf::items(items, count), count / 2, ws);
  if (grid.thread_rank() == 0) *median = *found;
}

void grid_median(report& out, int count) {
  const device_array<float> items(count), found(1);
  support::fill(items.data(), items.size(), residuals<float>{});
  const auto expected = reference_medians(items, {1, count}, way::range);
  const device_array<unsigned> totals(std::size_t{3} * 2048);
  const gf::workspace ws;
  row_job job("a grid's median of " + size_name(count), 1); // every call reads the same items, as a solver's steps do
  job.expect(found.data(), expected.data(), 1, {0, 1});
  job.by_hand([&](std::size_t) {
    support::check(cudaMemsetAsync(totals.data(), 0, totals.size() * sizeof(unsigned), job.stream));
    cudaLaunchAttribute together{cudaLaunchAttributeCooperative, {}, {}};
    together.val.cooperative = 1;
    const cudaLaunchConfig_t config{dim3(support::gpu().multiProcessorCount), 1024, 0, job.stream, &together, 1};
    support::check(cudaLaunchKernelEx(&config, peers::grid_median, items.data(), count, totals.data(), found.data()));
  });
  job.ours("", [&](std::size_t) {
    gf::launch_persistent(median_by_grid, gf::launch_options{}.stream(job.stream), items.data(), count, found.data(),
                          ws)
        .check();
  });
  job.finish(out);
}

// A token must be among the top p. In a draw from all, it must be where the running weight passes the dice. That runs
// by thread if `threads` is given, and otherwise by position.
void check_draw(const std::vector<float>& logits, const rows::sampling& job, int token, double dice, unsigned threads) {
  support::expect(token >= 0 && token < job.vocabulary, "no token was drawn");
  const auto place_of = [&](std::int64_t i) { return threads > 0 ? i / 4 % threads * job.vocabulary + i : i; };
  const auto weight_of = [&](int i) { return std::exp(double{logits[i]} * job.inverse_temperature); };
  double total = 0, above = 0, before = 0;
  for (int i = 0; i < job.vocabulary; ++i) {
    total += weight_of(i);
    above += logits[i] > logits[token] ? weight_of(i) : 0;
    before += place_of(i) < place_of(token) ? weight_of(i) : 0;
  }
  const double half = weight_of(token) / 2;
  support::expect(above < (job.top_p + 1e-4) * total, "a token outside the top p was drawn");
  if (job.top_p == 1) support::expect_near((before + half) / total, dice, half / total + 2e-6, "a draw");
}

void sampling(report& out, const device_array<float>& logits, row_shape shape, float top_p) {
  const std::string name = (top_p < 1 ? "top-p, " : "a categorical draw, ") + shape.name();
  if (support::gpu().major < 9) return out.skip(name, "clusters need sm_90");
  const device_array<int> tokens(shape.rows);
  const auto from = [&](std::size_t at) {
    return rows::sampling{logits.data() + at, shape.width, 1.25F, top_p, 1, tokens.data()};
  };
  unsigned peer_threads = 0;
  row_job job(name, shape.items(), sizeof(float));
  job.expect(tokens.data(), tokens.size(), [&] {
    for (const std::size_t row : {0, shape.rows - 1}) {
      check_draw(logits.read(row * shape.width, shape.width), from(0), tokens.at(row),
                 peer_threads > 0 ? peers::draw_uniform(row, 0) : from(0).dice(row), peer_threads);
    }
  });
  const auto in_clusters = [&](auto kernel, support::cluster_shape cluster) {
    return [=, &job](std::size_t at) { support::launch_clusters(kernel, shape.rows, cluster, job.stream, from(at)); };
  };
  if (shape.rows == 1) {
    job.ours("8 blocks of 512", in_clusters(rows::sample_by_cluster, {8, 512}));
  } else {
    job.ours("1024 threads",
             [&](std::size_t at) { rows::sample_by_block<<<shape.rows, 1024, 0, job.stream>>>(from(at)); });
  }
  for (const unsigned blocks : {8, 16}) {
    for_each_of<20, 40>([&](auto held) {
      const unsigned threads = threads_for(shape.width, held, static_cast<int>(blocks));
      peer_threads = blocks * threads;
      job.by_hand(in_clusters(peers::top_p_by_rejection<held / 4, rows::sampling>, {blocks, threads}));
    });
  }
  job.finish(out);
}

void selection(report& out) {
  on_any_data<way::range>(out, "medians");
  on_any_data<way::held>(out, "medians of held rows");
  on_any_data<way::range, bf16>(out, "medians of bfloat16");
  on_any_data<way::range, double>(out, "medians of doubles");
  on_any_data<way::quantile>(out, "medians by quantile");
  on_any_data<way::weighted>(out, "weighted medians");
  on_any_data<way::warp>(out, "medians, a warp each", {32768, 256});
  for (const int count : {307200, 8000000}) grid_median(out, count);

  const auto logits = bell_array<float>(most_row_items / 3, 3, 5);
  for (const int count : {1, 256}) {
    for (const float top_p : {0.9F, 1.0F}) sampling(out, logits, {count, 151936}, top_p);
  }
}

const registration suite("selection", selection);

} // namespace
} // namespace bench

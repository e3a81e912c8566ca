// Ranges over lists of arrays.
#include "../support/groups.cuh"

#include <numeric>

namespace test {
namespace {

using Concat = gpu_test;

// The items, cut into arrays that lie apart, each aligned in its own way, with poison between them.
template <class T>
class scattered {
 public:
  scattered(const std::vector<T>& items, const std::vector<int>& counts, int seed = 0)
      : memory_(items.size() + 8 * counts.size()), counts_(counts), pointers_(place(items, counts, seed)) {}

  [[nodiscard]] auto range() const {
    return gf::concat(pointers_.data(), counts_.data(), static_cast<int64_t>(counts_.size()));
  }

 private:
  [[nodiscard]] std::vector<T*> place(const std::vector<T>& items, const std::vector<int>& counts, int seed) const {
    std::vector<T*> pointers;
    std::vector<T> laid_out = memory_.read();
    std::size_t done = 0;
    for (const int count : counts) {
      const std::size_t start = done + 8 * pointers.size() + support::hash(pointers.size(), seed) % 8;
      std::copy_n(items.data() + done, count, laid_out.data() + start);
      pointers.push_back(count > 0 ? memory_.data() + start : nullptr);
      done += count;
    }
    support::check(cudaMemcpy(memory_.data(), laid_out.data(), laid_out.size() * sizeof(T), cudaMemcpyHostToDevice));
    return pointers;
  }

  guarded<T> memory_;
  device_array<int> counts_;
  device_array<T*> pointers_;
};

std::vector<std::vector<int>> cuts() {
  std::vector<int> many(is_short_run() ? 70 : 700);
  for (std::size_t k = 0; k < many.size(); ++k)
    many[k] = static_cast<int>(support::hash(k) % (k % 50 == 7 ? 9000 : 40));
  std::vector<int> tiny(is_short_run() ? 600 : 70000); // enough for every way of skipping through a list
  for (std::size_t k = 0; k < tiny.size(); ++k)
    tiny[k] = k == 555 ? 20000 : k / 1000 % 9 == 3 ? 0 : static_cast<int>(k % 3);
  return {{}, {0, 0}, {1}, {5, 0, 129, 70001, 3, 128, 0}, many, tiny};
}

std::size_t total_of(const std::vector<int>& counts) { return std::accumulate(counts.begin(), counts.end(), 0); }

template <class Case, class Range>
__global__ void __launch_bounds__(1024)
    reduce_list(group_kind kind, Range items, result_of<Case>* out, gf::workspace_ref ws) {
  with_group(kind, ws, [&](const auto& group, auto... extra) {
    if constexpr (sizeof...(extra) < 2)
      out[cg::this_grid().thread_rank()] = gf::all_reduce(group, items, Case::op(), extra...);
  });
}

template <class Case, bool OnGroups = false>
void check_lists() {
  const gf::workspace ws;
  uint64_t seed = 0;
  for (const auto& counts : cuts()) {
    for (const auto& items : inputs_for<Case>(total_of(counts), ++seed)) {
      SCOPED_TRACE(testing::Message() << counts.size() << " arrays");
      const scattered list(items, counts);
      for (const auto& options : {gf::launch_options{}, gf::launch_options{}.blocks(3).threads(64)}) {
        const guarded<result_of<Case>> out(1);
        ASSERT_OK(gf::launch_reduce(list.range(), Case::op(), out.data(), ws, options));
        ASSERT_TRUE(check_slice<Case>(out.read()[0], items, 0, items.size()));
      }
      if constexpr (OnGroups) {
        const auto kernel = reduce_list<Case, decltype(list.range())>;
        for (const group_launch& launch : group_launches(kernel, seed)) {
          if (launch.kind == group_kind::relaxed_grid) continue;
          const guarded<result_of<Case>> out(launch.size());
          launch_together(kernel, launch.blocks, launch.threads, launch.cluster, launch.kind, list.range(), out.data(),
                          ws.ref());
          ASSERT_TRUE(check_slice<Case>(out.read().back(), items, 0, items.size())) << launch;
        }
      }
    }
  }
}

TEST_F(Concat, SumOfBfloat16) { check_lists<sum_case<__nv_bfloat16>, true>(); }
TEST_F(Concat, KeepsOrder) { check_lists<order_case, true>(); }
TEST_F(Concat, ArgMax) { check_lists<arg_case<float>>(); }
TEST_F(Concat, ExactSum) { check_lists<exact_case<float>>(); }

struct mix {
  __host__ __device__ int operator()(int64_t i, int a, short b, int c) const {
    return static_cast<int>(i % 7) * a + b - 2 * c;
  }
};

template <class Range>
__global__ void __launch_bounds__(256) store_and_rank(Range items, int* stored, gf::indexed<int>* best) {
  gf::store(cg::this_grid(), items, stored);
  if (blockIdx.x == 0) gf::top_k(cg::this_thread_block(), items, 2, best);
}

template <class Range>
__global__ void __launch_bounds__(256)
    across_and_spans(Range items, int* doubled, const int* spans, int* sums, gf::workspace_ref ws) {
  gf::reduce_across(cg::this_grid(), items, gf::sum{}, doubled, ws);
  if (blockIdx.x == 0)
    gf::segmented_reduce(cg::this_thread_block(), items, gf::spans(spans, spans + 40, 40), gf::sum{}, sums);
}

struct keyed_by_position {
  __host__ __device__ cuda::std::tuple<int, int> operator()(int64_t i, int item) const {
    return {static_cast<int>(i % 3000), item};
  }
};

void check_every_kind_of_call(const std::vector<int>& counts) {
  const gf::workspace ws;
  const auto count = static_cast<int>(total_of(counts));
  std::vector<int> a(count), c(count), expected(count);
  std::vector<short> b(count);
  for (int i = 0; i < count; ++i) {
    a[i] = static_cast<int>(support::hash(i, 1) % 1000), b[i] = static_cast<short>(i), c[i] = i % 11;
    expected[i] = mix{}(i, a[i], b[i], c[i]);
  }
  const scattered first(a, counts);
  const scattered second(b, counts, 1);
  const guarded flat(c);
  const auto items = gf::zip(first.range(), second.range(), gf::items(flat.data(), count)).enumerate().map(mix{});

  const guarded<int> stored(count), sums(2 + count / 12000);
  const guarded<gf::indexed<int>> best(2);
  on_grid(store_and_rank<decltype(items)>, 5, 256)(items, stored.data(), best.data());
  ASSERT_OK(gf::launch_reduce(items, gf::sum{}, sums.data(), ws));
  ASSERT_OK(gf::launch_segmented_reduce(items, gf::fixed_length(12000), gf::sum{}, sums.data() + 1, ws));
  EXPECT_EQ(stored.read(), expected);
  EXPECT_EQ(best.read()[0].index, std::max_element(expected.begin(), expected.end()) - expected.begin());
  const int front = std::accumulate(expected.begin(), expected.begin() + 12000, 0);
  const int all = std::accumulate(expected.begin(), expected.end(), 0);
  EXPECT_EQ(sums.read()[0], all);
  EXPECT_EQ(sums.read()[1], front);
  EXPECT_EQ(sums.read().back(), std::accumulate(expected.begin() + count / 12000 * 12000L, expected.end(), 0));

  std::vector<int> spans(80), span_sums(40), by_key(3000); // the spans jump back and forth in the list
  for (int s = 0; s < 40; ++s) {
    spans[s] = static_cast<int>(support::hash(s) % (count - 500)), spans[40 + s] = s * 12;
    span_sums[s] = std::accumulate(expected.begin() + spans[s], expected.begin() + spans[s] + spans[40 + s], 0);
  }
  const device_array<int> device_spans(spans);
  const guarded<int> found(40), keyed(3000);
  launch_together(across_and_spans<decltype(items)>, 2, 100, 0, items, stored.data(), device_spans.data(), found.data(),
                  ws.ref());
  ASSERT_OK(gf::launch_reduce_by_key(items.enumerate().map(keyed_by_position{}), 3000, gf::sum{}, keyed.data(), ws,
                                     gf::launch_options{}.blocks(2).threads(64)));
  for (int i = 0; i < count; ++i) by_key[i % 3000] += expected[i], expected[i] *= 2;
  EXPECT_EQ(stored.read(), expected);
  EXPECT_EQ(found.read(), span_sums);
  EXPECT_EQ(keyed.read(), by_key);
}

TEST_F(Concat, ZipsWithListsAndArraysForEveryKindOfCall) {
  check_every_kind_of_call({5, 0, 129, 20001, 3});
  check_every_kind_of_call(cuts().back());
}

TEST_F(Concat, LaunchersNameWhatIsWrong) {
  const gf::workspace ws;
  const device_array<float*> pointers(2);
  const device_array<int> counts(2);
  const guarded<float> out(1);
  const auto launch = [&](float* const* list, const int* sizes, int arrays) {
    return gf::launch_reduce(gf::concat(list, sizes, arrays), gf::sum{}, out.data(), ws);
  };
  expect_error(launch(pointers.data(), counts.data(), -1), cudaErrorInvalidValue, "array count is negative");
  expect_error(launch(nullptr, counts.data(), 2), cudaErrorInvalidValue, "lists is null");
  expect_error(launch(pointers.data(), nullptr, 2), cudaErrorInvalidValue, "lists is null");
  EXPECT_TRUE(out.untouched());
}

using ConcatDeathTest = gpu_test;

TEST_F(ConcatDeathTest, BadCountsTrap) {
  const gf::workspace ws;
  const device_array<int> data(100), counts(std::vector<int>{9, -1, 4, 5});
  const device_array<int*> pointers(std::vector<int*>(2, data.data()));
  const device_array<short*> shorts(std::vector<short*>(2, reinterpret_cast<short*>(data.data())));
  const device_array<int> other_cut(std::vector<int>{5, 4});
  const auto launch = [&](const int* first, const int* second, int flat) {
    const auto items = gf::zip(gf::concat(pointers.data(), first, 2), gf::concat(shorts.data(), second, 2),
                               gf::items(data.data(), flat));
    gf::launch_reduce(items.enumerate().map(mix{}), gf::sum{}, data.data() + 50, ws).check();
  };
  expect_trap([&] { launch(counts.data(), counts.data(), 8); }, "a count of concat is negative");
  expect_trap([&] { launch(counts.data() + 2, other_cut.data(), 9); }, "differ in their counts");
  expect_trap([&] { launch(other_cut.data(), other_cut.data(), 10); }, "differ in their counts");
}

} // namespace
} // namespace test

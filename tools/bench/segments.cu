// Sums of segments in each of their forms, beside CUB and beside a flat sum of the same items.
#include "segment_bench.cuh"

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <cub/device/device_reduce.cuh>

namespace bench {
namespace {

constexpr int item_count = segment_bench::item_count;
constexpr int lengths[] = {3, 16, 50, 300, 1000, 4096, 1 << 16, 1 << 22};

length_of all_of_length(int length) {
  return [=](std::int64_t) { return length; };
}
length_of up_to(int most) {
  return [=](std::int64_t s) { return support::uniform_length(s, most); };
}
length_of giant_then(int length) {
  return [=](std::int64_t s) { return s == 0 ? item_count / 2 : length; };
}

std::vector<int> padded(std::vector<int> offsets, int before, int after) {
  offsets.insert(offsets.begin(), before, 0);
  offsets.insert(offsets.end(), after, offsets.back());
  return offsets;
}

std::vector<int> longest_first(const std::vector<int>& offsets) {
  std::vector<int> sorted = support::lengths_between(offsets);
  std::stable_sort(sorted.rbegin(), sorted.rend());
  return support::offsets_for(offsets.back(), [&](std::int64_t s) { return sorted[s]; });
}

void by_offsets(report& out, const segment_bench& bench, const std::string& name, const host_division& host) {
  const division parts = host.view();
  const support::timing ours = bench.time_offsets(parts);
  out.add("offsets, " + name, ours, {bench.cub_by_offsets(parts)}, gigabytes_per_second(parts.bytes(), ours));
  out.add("offsets, " + name, ours, {bench.flat(parts.bytes())});
}

// The range is far longer than what the segments cover.
void window(report& out, const segment_bench& bench) {
  const host_division host(4 << 20, all_of_length(4));
  const division parts = host.view();
  const support::timing ours = bench.checked_time(parts, 8, [&](int call) {
    gf::launch_segmented_reduce(gf::items(bench.data.input(call, parts.items), std::int64_t{1} << 31),
                                gf::offsets(parts.offsets, parts.segments), gf::sum{}, bench.results.data(),
                                bench.data.workspace, bench.data.options())
        .check();
  });
  out.add("offsets, 2^20 of 4 in a range of 2^31", ours, {{"gridfold, in a tight range", bench.time_offsets(parts)}});
}

void by_fixed_length(report& out, const segment_bench& bench, int length) {
  const host_division host(item_count / length * length, all_of_length(length));
  const division parts = host.view();
  const std::string job = "fixed length " + size_name(length);
  const support::timing ours = bench.time_ours(parts, gf::fixed_length(length));
#if CUB_VERSION >= 300200
  const auto cub_call = [&](void* scratch, std::size_t& bytes, const float* in) {
    return cub::DeviceSegmentedReduce::Sum(scratch, bytes, in, bench.results.data(), parts.segments, length,
                                           bench.data.stream);
  };
  out.add(job, ours, {{"CUB's fixed-size call", bench.time_cub(parts, cub_call)}});
#else
  out.skip(job + " against CUB", "its fixed-size call needs CCCL 3.2");
#endif
  out.add(job, ours, {bench.flat(4.0 * parts.items + 4.0 * parts.segments)});
}

void segments(report& out) {
  const segment_bench bench;
  const auto shape = [&](const std::string& name, const length_of& length) {
    by_offsets(out, bench, name, {item_count, length});
  };
  for (const int length : lengths) shape("length " + size_name(length), all_of_length(length));
  shape("uniform 1..299", up_to(299));
  const host_division power_law(item_count, support::power_law_length);
  by_offsets(out, bench, "power law", power_law);
  by_offsets(out, bench, "power law, longest first", host_division(longest_first(power_law.offsets())));
  shape("one giant + 50s", giant_then(50));
  shape("length 1 + i mod 8", [](std::int64_t s) { return 1 + s % 8; });
  shape("9 in 10 empty", [](std::int64_t s) { return support::hash(s, 1) % 10 == 0 ? 100 : 0; });
  const std::vector<int> thousands = support::offsets_for(item_count / 1000 * 1000, all_of_length(1000));
  by_offsets(out, bench, "1000s, then 20132 empty", host_division(padded(thousands, 0, 20132)));
  by_offsets(out, bench, "2^20 empty, then 1000s", host_division(padded(thousands, 1 << 20, 0)));
  shape("lengths rising from 1", [](std::int64_t s) { return s + 1; });
  shape("length 1800", all_of_length(1800));
  shape("uniform 1..100000", up_to(100000));
  shape("power law x 500", [](std::int64_t s) { return 500 * support::power_law_length(s); });
  shape("3000s, then one of 250000", [](std::int64_t s) { return s < 22286 ? 3000 : item_count; });
  const auto few = [&](const std::string& name, const host_division& host) {
    out.add("offsets, " + name, bench.time_offsets(host.view()), {bench.cub_by_offsets(host.view())});
  };
  few("128 of 4096", {128 * 4096, all_of_length(4096)});
  few("1000 bodies of up to 300", {150000, up_to(300)});
  window(out, bench);
  for (const int length : lengths) by_fixed_length(out, bench, length);
}

// The same segments as keys, as spans and with a plan.
void other_forms(report& out, const segment_bench& bench, const std::string& name, const length_of& length,
                 bool has_giant = false) {
  const host_division host(item_count, length);
  const division parts = host.view();
  std::vector<int> host_keys(item_count);
  for (int s = 0; s < parts.segments; ++s)
    std::fill(host_keys.begin() + host.offsets()[s], host_keys.begin() + host.offsets()[s + 1], s);
  const support::device_array<int> keys(host_keys), sizes(support::lengths_between(host.offsets())),
      unique_keys(parts.segments + 1);
  const auto add = [&](const std::string& form, support::timing ours, const entry& peer, double more_bytes) {
    out.add(form + ", " + name, ours, {peer});
    if (has_giant) out.add(form + ", " + name, ours, {bench.flat(parts.bytes() + more_bytes)});
  };

  const auto by_keys = gf::sorted_keys(keys.data(), parts.segments);
  const entry cub_by_keys{
      "cub ReduceByKey", bench.time_cub(parts, [&](void* scratch, std::size_t& bytes, const float* in) {
        return cub::DeviceReduce::ReduceByKey(scratch, bytes, keys.data(), unique_keys.data(), in, bench.results.data(),
                                              unique_keys.data() + parts.segments, cuda::std::plus<>{}, item_count,
                                              bench.data.stream);
      })};
  add("sorted keys", bench.time_ours(parts, by_keys), cub_by_keys, 4.0 * (item_count - parts.segments));
  const gf::segment_plan plan_of_keys(by_keys, item_count);
  add("a plan of keys", bench.time_ours(parts, plan_of_keys.ref()), cub_by_keys, 0);

  const auto by_spans = gf::spans(parts.offsets, sizes.data(), parts.segments);
  const entry cub = bench.cub_by_offsets(parts);
  add("spans", bench.time_ours(parts, by_spans), cub, 4.0 * parts.segments);
  const gf::segment_plan plan_of_spans(by_spans, item_count);
  add("a plan of spans", bench.time_ours(parts, plan_of_spans.ref()), cub, 4.0 * parts.segments);
}

struct fifty_times {
  __host__ __device__ int operator()(int k) const { return 50 * k; }
};

void indirect_offsets(report& out, const segment_bench& bench) {
  const host_division host(item_count / 50 * 50, all_of_length(50));
  const division parts = host.view();
  const support::device_array<int> count(std::vector<int>{parts.segments});
  const auto offsets = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), fifty_times{});
  out.add("an iterator and a device_count, length 50",
          bench.time_ours(parts, gf::offsets(offsets, gf::device_count(count.data()))),
          {{"gridfold, by a pointer", bench.time_offsets(parts)}});
}

void segment_forms(report& out) {
  const segment_bench bench;
  other_forms(out, bench, "length 3", all_of_length(3));
  other_forms(out, bench, "uniform 1..299", up_to(299));
  other_forms(out, bench, "power law", support::power_law_length);
  other_forms(out, bench, "length 2^16", all_of_length(1 << 16));
  other_forms(out, bench, "one giant + 50s", giant_then(50), true);
  other_forms(out, bench, "one giant + 3s", giant_then(3), true);
  indirect_offsets(out, bench);
}

const registration segment_suite("segment", segments);
const registration form_suite("segment-forms", segment_forms);

} // namespace
} // namespace bench

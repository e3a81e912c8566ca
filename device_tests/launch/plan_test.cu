// Launch planning, for a made-up card.
#include <gtest/gtest.h>
#include <gridfold/gridfold.cuh>

#include <string>
#include <vector>

namespace {

namespace gf = gridfold;
namespace detail = gf::detail;
using options = gf::launch_options;

struct card : detail::kernel_limits {
  int blocks_per_sm;
  explicit card(int most_threads = 1024, int most_blocks = 32)
      : kernel_limits{100, most_threads, 1}, blocks_per_sm(most_blocks) {}
  [[nodiscard]] int resident_blocks(int threads) const { return sms * std::min(blocks_per_sm, 2048 / threads); }
};

// "blocks x threads", or the error.
std::string persistent(const options& asked, const card& limits = card()) {
  gf::launch_shape shape;
  const gf::status status = detail::plan_persistent_grid(request_of(asked), limits, shape);
  return status.ok() ? std::to_string(shape.blocks) + " x " + std::to_string(shape.threads) : status.message();
}

bool says(const std::string& message, const char* words) { return message.find(words) != std::string::npos; }

std::string message_of(const gf::status& status) { return status.message(); }

TEST(Plan, PersistentShapes) {
  EXPECT_EQ(persistent({}), "100 x 1024");
  EXPECT_EQ(persistent(options{}.work_items(1000)), "4 x 256");
  EXPECT_EQ(persistent(options{}.work_items(0)), "1 x 256");
  EXPECT_EQ(persistent(options{}.threads(128)), "800 x 128");
  EXPECT_EQ(persistent(options{}.threads(128), card(1024, 2)), "200 x 128");
  EXPECT_EQ(persistent(options{}.max_blocks(7), card(384)), "7 x 384");
  EXPECT_EQ(persistent(options{}.blocks(700)), "700 x 256");
  card clustered;
  clustered.cluster_blocks = 8;
  EXPECT_EQ(persistent({}, clustered), "96 x 1024");
  EXPECT_PRED2(says, persistent(options{}.blocks(9), clustered), "cluster size, 8");
}

TEST(Plan, ErrorsNameTheLimit) {
  EXPECT_PRED2(says, persistent(options{}.threads(256).blocks(801)), "is 800 blocks");
  EXPECT_PRED2(says, persistent({}, card(1024, 0)), "is 0 blocks");
  EXPECT_PRED2(says, persistent(options{}.threads(512), card(384)), "1 to 384");
  EXPECT_PRED2(says, persistent(options{}.threads(-1)), "threads(-1)");
  EXPECT_PRED2(says, persistent(options{}.max_blocks(-1)), "negative");
  EXPECT_PRED2(says, message_of(detail::check_workspace_home(cudaMemoryTypeDevice, 1, 0)), "belongs to device 1");
  EXPECT_TRUE(detail::check_workspace_home(cudaMemoryTypeDevice, 1, 1).ok());
}

TEST(Plan, ArrayScratchDoesNotGrowWithTheInput) {
  for (int power = 0; power < 62; ++power) {
    gf::launch_shape shape;
    ASSERT_TRUE(detail::plan_array({}, card(), std::int64_t{1} << power, 4, 4, shape).ok());
    EXPECT_EQ(shape.blocks == 1, power <= 12) << power;
    EXPECT_LE(shape.blocks, 800);
    EXPECT_EQ(shape.threads % 32, 0);
  }
}

TEST(Plan, OneRoundCoversEveryChunk) {
  for (const int most_batch : {1, 4}) {
    for (int chunks = 0; chunks <= 1056 * 256 * most_batch; chunks += 1 + chunks / 300) {
      const detail::round_plan plan = detail::plan_one_round(chunks, most_batch, 100);
      ASSERT_GE(plan.blocks * plan.batch * 256, chunks);
      ASSERT_LE(plan.batch, most_batch);
      ASSERT_LE(plan.blocks, std::clamp((chunks + 255) / 256, 1, 1056)); // what the workspace was checked for
      ASSERT_EQ(plan.blocks == 1, chunks <= 256 * most_batch);
    }
  }
}

TEST(Plan, SmallWorkspaceShrinksTheGridOrIsRefused) {
  alignas(16) static char memory[16];
  const gf::workspace_ref workspace(memory, detail::workspace_layout::bytes_for(64));
  int blocks = 500;
  ASSERT_TRUE(detail::fit_workspace(0, workspace, 2, blocks).ok());
  EXPECT_EQ(blocks, 32);
  EXPECT_PRED2(says, message_of(detail::fit_workspace(33, workspace, 2, blocks)), "needs a workspace of");
  EXPECT_PRED2(says, message_of(detail::fit_workspace(0, {memory + 4, workspace.size()}, 2, blocks)), "aligned");
}

TEST(Plan, AnExchangeTakesWholePagesOfBlocks) {
  alignas(16) static char memory[16];
  const auto fitted = [](int blocks, std::size_t slots) {
    EXPECT_TRUE(detail::fit_exchange(0, {memory, detail::workspace_layout::bytes_for(slots)}, 2, blocks).ok());
    return blocks;
  };
  EXPECT_EQ(fitted(40, 128), 40);
  EXPECT_EQ(fitted(40, 96), 32);
  EXPECT_EQ(fitted(40, 32), 1);
  int blocks = 40;
  EXPECT_PRED2(says, message_of(detail::fit_exchange(40, {memory, detail::workspace_layout::bytes_for(96)}, 2, blocks)),
               "needs a workspace of");
}

// A workspace of this many slots, which is never touched.
gf::workspace_ref imagined(std::size_t slots) {
  alignas(16) static char memory[16];
  return {memory, detail::workspace_layout::bytes_for(slots)};
}

using floats = decltype(gf::items(static_cast<const float*>(nullptr), 0));

TEST(Plan, ArrayKernelOnBothSidesOfEachThreshold) {
  const auto one_round = [](std::int64_t count, std::size_t slots, const options& asked = {}) {
    const detail::array_job<floats, gf::sum, float*> job{{{}, count, {}}, {}, nullptr};
    return detail::fits_one_round(job, request_of(asked), imagined(slots));
  };
  EXPECT_TRUE(one_round(4325379, 1056));
  EXPECT_FALSE(one_round(4325380, 1056));
  EXPECT_TRUE(one_round(32768, 32));
  EXPECT_FALSE(one_round(32772, 32));
  EXPECT_FALSE(one_round(1, 32, options{}.blocks(1)));
}

template <class Segments>
detail::segment_kernel kernel_for(std::int64_t count, const Segments& segments, std::size_t slots = 1 << 20) {
  const detail::segment_job<floats, Segments, gf::sum, float*> job{{{}, count, {}}, segments, {}, nullptr};
  return detail::choose_segment_kernel(job, {}, imagined(slots));
}

TEST(Plan, SegmentKernelOnBothSidesOfEachThreshold) {
  using kernel = detail::segment_kernel;
  const auto ten = gf::offsets(static_cast<const int*>(nullptr), 10);
  EXPECT_EQ(kernel_for(1 << 20, gf::fixed_length(2048)), kernel::short_segments);
  EXPECT_EQ(kernel_for(1 << 20, gf::fixed_length(2049)), kernel::long_segments);
  EXPECT_EQ(kernel_for(15359, ten), kernel::general);
  EXPECT_EQ(kernel_for(15360, ten), kernel::long_segments);
  EXPECT_EQ(kernel_for((std::int64_t{1} << 36) - 1, ten), kernel::long_segments);
  EXPECT_EQ(kernel_for(std::int64_t{1} << 36, ten), kernel::general);
  EXPECT_EQ(kernel_for(1 << 30, ten, 512), kernel::long_segments);
  EXPECT_EQ(kernel_for(1 << 30, ten, 512 - 32), kernel::general);
  const auto so_many = [](int count) { return gf::offsets(static_cast<const int*>(nullptr), count); };
  EXPECT_EQ(kernel_for(std::int64_t{1} << 31, so_many(1 << 16)), kernel::long_segments);
  EXPECT_EQ(kernel_for(std::int64_t{1} << 31, so_many(1 << 20)), kernel::general); // they may be a window of short ones
}

TEST(Plan, OnlyManyItemsThatVaryGetWaves) {
  const auto blocks = [](std::int64_t steps, bool varies) {
    gf::launch_shape shape;
    EXPECT_TRUE(detail::plan_segments({}, card(), {steps, 0, varies}, shape).ok());
    return shape.blocks;
  };
  EXPECT_EQ(blocks(0, true), 1);
  EXPECT_EQ(blocks(-1, true), 800);
  EXPECT_EQ(blocks(1 << 23, true), 800);
  EXPECT_EQ(blocks(1 << 30, false), 800);
  EXPECT_EQ(blocks(1 << 30, true), 24 * 800);
}

TEST(Plan, EarlyLaunchOnlyForCodeThatWasCompiledToWait) {
  EXPECT_TRUE((detail::awaits_earlier_kernels<750, 900>(90)));
  EXPECT_FALSE((detail::awaits_earlier_kernels<750, 900>(75)));
  EXPECT_FALSE((detail::awaits_earlier_kernels<800>(90))); // as device LTO reports it
  EXPECT_FALSE((detail::awaits_earlier_kernels<800, 1000>(90)));
}

// Code of one version may share a workspace. A change to these numbers needs a new version.
TEST(Workspace, LayoutBelongsToTheVersion) {
  using header = detail::workspace_header;
  static_assert(std::is_same_v<gf::workspace_ref, gf::v0_3::workspace_ref>);
  EXPECT_EQ((std::vector<std::size_t>{
                GRIDFOLD_VERSION_MAJOR, GRIDFOLD_VERSION_MINOR, offsetof(detail::cycle_words, tagged),
                offsetof(detail::cycle_words, block_epochs), offsetof(header, barrier), offsetof(header, kept),
                sizeof(header), sizeof(detail::slot_page), detail::tuning::accumulator_slots}),
            (std::vector<std::size_t>{0, 3, 198656, 448512, 490496, 626816, 627712, 512, 388}));
}

TEST(Workspace, TheSizeForKeysAgreesWithTheLaunchersLimit) {
  constexpr std::size_t most = 0xfffffffe / 68;
  EXPECT_GT((gf::keyed_workspace_bytes<gf::sum, double>(most)), most * 68 * 16);
  EXPECT_EQ((gf::keyed_workspace_bytes<gf::sum, double>(most + 1)), 0U);
  EXPECT_EQ((gf::keyed_workspace_bytes<gf::sum, float, double>(most)),
            (gf::keyed_workspace_bytes<gf::sum, double>(most)));
  const auto pairs =
      gf::zip(gf::items(static_cast<const int*>(nullptr), 0), gf::items(static_cast<const double*>(nullptr), 0));
  double out = 0;
  using job = detail::keyed_job<std::remove_const_t<decltype(pairs)>, gf::sum, double*>;
  EXPECT_TRUE((job{pairs, most, {}, &out}.check().ok()));
  EXPECT_PRED2(says, message_of(job{pairs, most + 1, {}, &out}.check()), "limit of 0 to 63161283");
}

TEST(Plan, StripsCoverTheColumnsAndNoneIsEmpty) {
  std::vector<std::int64_t> widths{50000000, std::int64_t{1} << 33};
  for (int columns = 1; columns < 9000; ++columns) widths.push_back(columns);
  for (const std::int64_t columns : widths) {
    for (const auto& [run, most_lanes] : {std::pair{1, 1}, {2, 5}, {4, 32}, {8, 16}}) {
      const detail::strip_plan plan = detail::plan_strips(columns, run, most_lanes);
      ASSERT_LE(plan.runs, 1 << plan.lanes_log2);
      ASSERT_LE(1 << plan.lanes_log2, most_lanes);
      ASSERT_GE(plan.strips * plan.runs * run, columns);
      ASSERT_LT((plan.strips - 1) * plan.runs * run, columns);
    }
  }
}

TEST(Status, CarriesItsMessage) {
  const gf::status failed = detail::fault(cudaErrorInvalidValue, "from ", -12, " to ", std::size_t{1} << 40);
  gf::status copy;
  EXPECT_STREQ(copy.message(), "");
  copy = failed;
  EXPECT_STREQ(copy.message(), "gridfold: from -12 to 1099511627776");
  EXPECT_THROW(copy.check(), gf::error);
  EXPECT_LT(message_of(detail::fault(cudaErrorUnknown, std::string(1000, 'x').c_str())).size(), 400U);
}

} // namespace

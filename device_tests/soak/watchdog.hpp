// Ends a soak whose streams have all stopped making progress, and says where each one was.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>
#include <vector>

namespace soak {

// Of one stream. Its own thread writes it.
struct progress {
  std::atomic<long> rounds{0};
  std::atomic<std::uint64_t> round_seed{0};
  std::atomic<const char*> doing{"starting"};

  void report(std::int64_t seed, int stream, const char* trouble) const {
    std::fprintf(stderr, "--seed %lld, stream %d, round %ld, round seed %llu, %s: %s\n", static_cast<long long>(seed),
                 stream, rounds.load(), static_cast<unsigned long long>(round_seed), doing.load(), trouble);
  }
};

// One stream that hangs soon stops the others, since freeing a plan waits for the whole device.
class watchdog {
 public:
  static constexpr std::chrono::seconds patience{10};

  watchdog(std::vector<const progress*> streams, std::int64_t seed)
      : streams_(std::move(streams)), thread_([this, seed] { watch(seed); }) {}

  ~watchdog() {
    finished_.set_value();
    thread_.join();
  }

 private:
  void watch(std::int64_t seed) const {
    for (long before = 0; ended_.wait_for(patience) == std::future_status::timeout;) {
      long rounds = 0;
      for (const progress* stream : streams_) rounds += stream->rounds;
      if (rounds > std::exchange(before, rounds)) continue;
      int number = 0;
      for (const progress* stream : streams_) stream->report(seed, number++, "it has stalled");
      std::_Exit(1); // destructors would wait for the GPU
    }
  }

  std::vector<const progress*> streams_;
  std::promise<void> finished_;
  std::future<void> ended_ = finished_.get_future();
  std::thread thread_;
};

} // namespace soak

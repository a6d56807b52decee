#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.hpp"

namespace verbena::tools::perf {

enum class Mode : uint8_t {
  kChannels,    ///< libverbena.
  kQueuePairs,  ///< Plain verbs, with a queue pair for each channel.
  kLocked,      ///< Plain verbs, with one queue pair under a lock.
};

Result<Mode> parse_mode(std::string_view text);
std::string_view name(Mode mode);

/// Channels that behave alike.
struct Mix {
  uint32_t channels = 1;
  uint32_t size = 1024;
  uint32_t depth = 1;
  uint32_t priority = 0;
  uint32_t weight = 1;
};

/// Sets one field, by the name that it has above.
Result<> set_field(Mix& mix, std::string_view key, std::string_view text);
/// "channels=8,size=1MiB". What it leaves out comes from `defaults`.
Result<Mix> parse_mix(std::string_view text, Mix defaults = {});

/// What the sender is going to do. It tells the server first.
struct Plan {
  Mode mode = Mode::kChannels;
  bool verify = false;
  std::vector<Mix> mixes;

  /// The index of each channel's mix.
  std::vector<uint32_t> mix_of_channels() const;
  uint32_t largest_size() const;
  uint64_t channel_count() const;
  uint64_t outstanding_messages() const;
  uint32_t queue_pairs() const { return mode == Mode::kQueuePairs ? channel_count() : 1; }
};

Result<> validate(const Plan& plan);
std::string encode(const Plan& plan);
/// Takes any text, and gives only a valid plan.
Result<Plan> decode_plan(std::string_view text);

}  // namespace verbena::tools::perf

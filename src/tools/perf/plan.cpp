#include "tools/perf/plan.hpp"

#include <algorithm>
#include <array>
#include <verbena/channels.hpp>

#include "core/base/units.hpp"

namespace verbena::tools::perf {
namespace {

constexpr std::string_view kPlanVersion = "plan-1";
constexpr std::array<std::string_view, 3> kModeNames{"channels", "queue-pairs", "locked"};
constexpr uint64_t kMaxChannels = EndpointOptions{}.max_channels - 1;  // One more carries the plan.
constexpr uint64_t kMaxOutstanding = 1 << 22;

/// Takes what stands before the separator off the front of the text.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

Result<uint64_t> parse_message_size(std::string_view text) {
  auto size = parse_size(text);
  const uint64_t limit = EndpointOptions{}.max_message_bytes;
  if (size && *size > limit) return fail("'{}' is more than the limit of {}", text, format_size(limit));
  return size;
}

}  // namespace

Result<Mode> parse_mode(std::string_view text) {
  const auto* found = std::find(kModeNames.begin(), kModeNames.end(), text);
  if (found == kModeNames.end()) return fail("'{}' is not channels, queue-pairs or locked", text);
  return static_cast<Mode>(found - kModeNames.begin());
}

std::string_view name(Mode mode) { return kModeNames[static_cast<size_t>(mode)]; }

Result<> set_field(Mix& mix, std::string_view key, std::string_view text) {
  const auto set = [](uint32_t& field, const Result<uint64_t>& parsed) {
    return parsed.map([&](uint64_t value) { field = value; });
  };
  if (key == "channels") return set(mix.channels, parse_count(text, 1, kMaxChannels));
  if (key == "size") return set(mix.size, parse_message_size(text));
  if (key == "depth") return set(mix.depth, parse_count(text, 1, kMaxOutstanding));
  if (key == "priority") return set(mix.priority, parse_count(text, 0, 7));
  if (key == "weight") return set(mix.weight, parse_count(text, 1, 1000));
  return fail("it is not channels, size, depth, priority or weight");
}

Result<Mix> parse_mix(std::string_view text, Mix defaults) {
  while (!text.empty()) {
    std::string_view value = take_until(text, ',');
    const std::string_view key = take_until(value, '=');
    if (const auto set = set_field(defaults, key, value); !set)
      return fail("{}: {}", key, set.error().message);
  }
  return defaults;
}

std::vector<uint32_t> Plan::mix_of_channels() const {
  std::vector<uint32_t> indices;
  for (uint32_t index = 0; index < mixes.size(); ++index)
    indices.insert(indices.end(), mixes[index].channels, index);
  return indices;
}

uint32_t Plan::largest_size() const { return std::ranges::max(mixes, {}, &Mix::size).size; }

uint64_t Plan::channel_count() const {
  uint64_t count = 0;
  for (const Mix& mix : mixes) count += mix.channels;
  return count;
}

uint64_t Plan::outstanding_messages() const {
  uint64_t count = 0;
  for (const Mix& mix : mixes) count += uint64_t{mix.channels} * mix.depth;
  return count;
}

Result<> validate(const Plan& plan) {
  if (plan.mixes.empty() || plan.channel_count() > kMaxChannels) {
    return fail("there are {} channels, and must be from 1 to {}", plan.channel_count(), kMaxChannels);
  }
  if (plan.outstanding_messages() > kMaxOutstanding) {
    return fail("channels times depth is {}, and must be at most {}", plan.outstanding_messages(),
                kMaxOutstanding);
  }
  return {};
}

std::string encode(const Plan& plan) {
  std::string text = fmt::format("{} {} {}", kPlanVersion, name(plan.mode), plan.verify ? "verify" : "trust");
  for (const Mix& mix : plan.mixes) {
    text += fmt::format(" channels={},size={},depth={}", mix.channels, mix.size, mix.depth);
  }
  return text;
}

Result<Plan> decode_plan(std::string_view text) {
  if (take_until(text, ' ') != kPlanVersion) return fail("the client is not this version of verbena perf");
  const auto mode = parse_mode(take_until(text, ' '));
  if (!mode) return failure_of(mode);
  Plan plan{*mode, take_until(text, ' ') == "verify"};
  while (!text.empty()) {
    const auto mix = parse_mix(take_until(text, ' '));
    if (!mix) return failure_of(mix);
    plan.mixes.push_back(*mix);
  }
  return validate(plan).map([&] { return plan; });
}

}  // namespace verbena::tools::perf

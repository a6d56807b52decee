#pragma once

#include <cstdint>
#include <string>

namespace verbena::channel::test {

enum class Mode : uint8_t { kChannels, kCredits };

/// A bug put in on purpose, to show that the checkers find it.
enum class Plant : uint8_t { kNone, kWrongByte, kDuplicate, kSwap, kLoss, kLeakedCredit, kLooseLimit };

/// Several clients and one server open, use and close channels while the seed delays, stalls and kills their
/// connections. Then the faults end, and everything must arrive. Gives what went wrong, or nothing.
std::string run_with_faults(uint64_t seed, Mode mode, Plant plant = Plant::kNone);

}  // namespace verbena::channel::test

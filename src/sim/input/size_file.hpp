#pragma once

#include <optional>
#include <vector>

#include "sim/input/text.hpp"
#include "sim/model/traffic.hpp"

namespace verbena::sim {

/// A cumulative distribution of flow sizes, in any of the forms of docs/guides/other-simulators.md. `unit` is
/// the bytes that a size of 1 stands for, if the user has said.
Result<std::vector<SizePoint>> parse_flow_sizes(const Text& text, std::optional<uint64_t> unit,
                                                Warnings& warnings);

}  // namespace verbena::sim

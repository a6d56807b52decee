#pragma once

#include "sim/input/document.hpp"

namespace verbena::sim {

/// The keys of a fork's config, in capitals, each with its value as text. The forks read word by word: a
/// value may stand on the next line, a line may hold several keys, and other words are notes.
Result<Node> parse_config_words(const Text& file, Warnings& warnings);

}  // namespace verbena::sim

#pragma once

#include "sim/input/text.hpp"
#include "sim/model/scenario.hpp"

// The topology (.topo) and connection matrix (.cm) of htsim, as uet-htsim reads them.
namespace verbena::sim {

/// Both of its files start with keys, where those of ns-3 start with numbers.
bool is_htsim_file(const Text& text);

/// A fat tree of two or three tiers. Nodes are numbered as by fat_tree().
Result<Topology> parse_htsim_topology(const Text& text);

struct ConnectionMatrix {
  Traffic traffic;
  std::vector<LinkFailure> failures;
};
Result<ConnectionMatrix> parse_connection_matrix(const Text& text, const Topology& topology,
                                                 Warnings& warnings);

}  // namespace verbena::sim

#pragma once

#include <string>

#include "core/engine/nic.hpp"
#include "nic/link/port.hpp"
#include "nic/runtime/options.hpp"

// The JSON that a process gives of itself.
namespace verbena::nic::runtime {

/// The members of a flat object, without its braces. Each `fields` is a folder's counter_fields().
template <typename Counters, typename Fields>
std::string counter_members(const Counters& counters, const Fields& fields) {
  std::string text;
  for (const auto& field : fields) {
    text += fmt::format("{}  \"{}\": {}", text.empty() ? "" : ",\n", field.name, counters.*field.value);
  }
  return text;
}

/// Fills in "%p" in the names of the files, so that each process of a job writes its own.
void put_process_id(Options& options);

/// What --counters writes: a flat object with the port's counters and then `more_members`.
std::string describe_counters(const link::Port& port, const std::string& more_members);
std::string describe_counters(const link::Port& port, const engine::Nic& nic);
/// What `verbena stat` reads.
std::string describe_nic(const link::Config& config, const link::Port& port, engine::Nic& nic);
/// The same from its parts: an object of counters, and the elements of an array.
std::string describe_port(const link::Config& config, const link::Port& port, const std::string& counters,
                          const std::string& queue_pairs = "");

}  // namespace verbena::nic::runtime

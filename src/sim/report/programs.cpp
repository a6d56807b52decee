#include "sim/report/programs.hpp"

#include <algorithm>
#include <cmath>

namespace verbena::sim {
namespace {

constexpr size_t kQueuePairsOnPage = 20;

Cell as_cell(uint64_t count) { return static_cast<double>(count); }
Cell as_cell(Duration time) { return static_cast<double>(time.count()); }

std::string end_name(ProgramResult::End end) {
  switch (end) {
    case ProgramResult::End::kNotStarted: return "not_started";
    case ProgramResult::End::kStopped: return "stopped";
    case ProgramResult::End::kExited: return "exited";
    case ProgramResult::End::kKilled: break;
  }
  return "killed";
}

std::string program_heading(const ProgramResult& program) {
  return fmt::format("Program {} on host{}: {}", program.entry + 1, program.host, program.command);
}

}  // namespace

Table program_table(const Results& results) {
  using enum ProgramResult::End;
  Table table{"Programs",
              {"program", "host", "command", "start_ns", "end_ns", "outcome", "status", "failed"}};
  for (const ProgramResult& one : results.programs) {
    table.rows.push_back({as_cell(one.entry + 1), as_cell(one.host), one.command, as_cell(one.start_time),
                          one.end != kNotStarted ? as_cell(one.end_time) : NAN, end_name(one.end),
                          one.end == kExited || one.end == kKilled ? as_cell(one.status) : NAN,
                          as_cell(one.failed ? 1 : 0)});
  }
  return table;
}

Table queue_pair_table(const Results& results) {
  Table table{"Queue pairs of programs",
              {"program", "host", "queue_pair", "peer", "priority", "first_sent_ns", "last_heard_ns",
               "packets_sent", "bytes_sent", "packets_resent", "marks_echoed", "flow"}};
  for (const QueuePairResult& one : results.queue_pairs) {
    table.rows.push_back({as_cell(one.entry + 1), as_cell(one.host), as_cell(one.number), as_cell(one.peer),
                          as_cell(one.priority), as_cell(one.first_sent), as_cell(one.last_heard),
                          as_cell(one.packets_sent), as_cell(one.bytes_sent), as_cell(one.packets_resent),
                          as_cell(one.marks_echoed), as_cell(results.flows.size() + table.rows.size() + 1)});
  }
  return table;
}

void add_programs(Report& report, const Results& results) {
  if (results.programs.empty()) return;
  report.lead_tables.push_back(program_table(results));
  for (const ProgramResult& program : results.programs) {
    if (!program.output.empty()) report.listings.push_back({program_heading(program), program.output});
  }
  Table busiest = queue_pair_table(results);
  const size_t bytes = std::ranges::find(busiest.columns, "bytes_sent") - busiest.columns.begin();
  std::ranges::stable_sort(busiest.rows, std::greater(),
                           [&](const auto& row) { return std::get<double>(row[bytes]); });
  if (busiest.rows.size() > kQueuePairsOnPage) busiest.title = "The busiest queue pairs of programs";
  busiest.rows.resize(std::min(busiest.rows.size(), kQueuePairsOnPage));
  if (!busiest.rows.empty()) report.tables.push_back(std::move(busiest));
}

std::string program_outputs(const Results& results) {
  std::string text;
  for (const ProgramResult& program : results.programs) {
    if (program.output.empty()) continue;
    text += fmt::format("{}\n{}{}\n", program_heading(program), program.output,
                        program.output.ends_with('\n') ? "" : "\n");
  }
  return text;
}

}  // namespace verbena::sim

#include "sim/model/results.hpp"

#include <array>

namespace verbena::sim {
namespace {

struct OutcomeText {
  std::string_view name;
  std::string_view description;
};

constexpr std::array<OutcomeText, 10> kOutcomeTexts{{
    {"finished", "finished"},
    {"not_started", "had not started when the run ended"},
    {"stopped", "was still running at the stop time"},
    {"no_route", "has no route between its hosts"},
    {"retries_exceeded", "gave up after too many time-outs"},
    {"deadlocked", "is held up by a PFC deadlock"},
    {"stalled", "lost a packet, and no time-out is set to resend it"},
    {"corrupted", "delivered wrong bytes"},
    {"failed", "ended with an error completion"},
    {"pause_storm", "is held up by a host that sends pauses without end"},
}};

}  // namespace

std::string_view name(Outcome outcome) { return kOutcomeTexts.at(static_cast<size_t>(outcome)).name; }
std::string_view describe(Outcome outcome) {
  return kOutcomeTexts.at(static_cast<size_t>(outcome)).description;
}

std::optional<double> Results::metric(std::string_view wanted) const {
  for (const Metric& candidate : metrics) {
    if (candidate.name == wanted) return candidate.value;
  }
  return std::nullopt;
}

void sum_counters(engine::Counters& total, const engine::Counters& part) {
  for (const engine::CounterField& field : engine::counter_fields()) {
    uint64_t& sum = total.*field.value;
    sum = field.name.ends_with("_peak") ? std::max(sum, part.*field.value) : sum + part.*field.value;
  }
}

}  // namespace verbena::sim

#include "nic/runtime/planned_fault.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "core/base/units.hpp"
#include "nic/runtime/options.hpp"

namespace verbena::nic::runtime {
namespace {

struct FaultSyntax {
  std::string_view name;
  PlannedFault::Kind kind;
  bool may_be_timed;
  size_t most_fields;
  std::string_view usage;
};

constexpr std::array<FaultSyntax, 5> kFaultSyntaxes = {{
    {"request", PlannedFault::Kind::kRequest, false, 3, "request:N[:STATUS]"},
    {"qp-error", PlannedFault::Kind::kQueuePairError, true, 2, "qp-error:N or qp-error:TIME"},
    {"port-down", PlannedFault::Kind::kPortDown, true, 3,
     "port-down:N[:DURATION] or port-down:TIME[:DURATION]"},
    {"registration", PlannedFault::Kind::kRegistration, false, 2, "registration:N"},
    {"connection", PlannedFault::Kind::kConnection, false, 2, "connection:N"},
}};

Result<engine::Status> parse_failure_status(std::string_view text) {
  std::string name(text);
  for (char& letter : name) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  if (name.starts_with("IBV_WC_")) name.erase(0, name.find("WC_") + 3);
  for (uint8_t code = 1; code < engine::kStatusCount; ++code) {
    if (engine::status_name(engine::Status(code)) == name) return engine::Status(code);
  }
  const auto number = parse_count(text, 1, engine::kStatusCount - 1);
  if (number) return static_cast<engine::Status>(*number);
  return fail("\"{}\" is not a failing ibv_wc_status, such as REM_ACCESS_ERR or RETRY_EXC_ERR", text);
}

Result<> parse_trigger(std::string_view text, bool may_be_timed, PlannedFault& fault) {
  if (may_be_timed && text.ends_with('s')) {
    return parse_duration(text).map([&](Duration delay) { fault.delay = delay; });
  }
  return parse_count(text, 1).map([&](uint64_t count) { fault.count = count; });
}

Result<> parse_detail(std::string_view text, PlannedFault& fault) {
  if (fault.kind == PlannedFault::Kind::kPortDown) {
    return parse_duration(text).map([&](Duration outage) { fault.outage = outage; });
  }
  return parse_failure_status(text).map([&](engine::Status status) { fault.status = status; });
}

Result<PlannedFault> parse_planned_fault(std::string_view text) {
  const auto fields = list_items(text, ':');
  const auto* syntax = std::find_if(kFaultSyntaxes.begin(), kFaultSyntaxes.end(),
                                    [&](const FaultSyntax& known) { return known.name == fields[0]; });
  if (syntax == kFaultSyntaxes.end()) {
    return fail("\"{}\" is not a fault; use request, qp-error, port-down, registration or connection",
                fields[0]);
  }
  if (fields.size() < 2 || fields.size() > syntax->most_fields) {
    return fail("\"{}\" does not have the form {}", text, syntax->usage);
  }
  PlannedFault fault{.kind = syntax->kind};
  Result<> parsed = parse_trigger(fields[1], syntax->may_be_timed, fault);
  if (parsed && fields.size() == 3) parsed = parse_detail(fields[2], fault);
  if (!parsed) return fail("in \"{}\": {}", text, parsed.error().message);
  return fault;
}

}  // namespace

Result<std::vector<PlannedFault>> parse_planned_faults(std::string_view text) {
  std::vector<PlannedFault> planned_faults;
  if (text.empty()) return planned_faults;
  for (const std::string_view part : list_items(text, ',')) {
    const auto fault = parse_planned_fault(part);
    if (!fault) return failure_of(fault);
    planned_faults.push_back(*fault);
  }
  return planned_faults;
}

}  // namespace verbena::nic::runtime

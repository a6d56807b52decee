// A GOAL schedule, which is also run if it is small.
#include "sim/input/goal.hpp"

#include "input.hpp"
#include "sim/workloads/simulate.hpp"

void verbena::fuzz::run(Input& input) {
  const auto schedule = sim::parse_goal({"job.goal", std::string(input.text())});
  if (!schedule) {
    return require(schedule.error().message.find_first_of("\n\033") == std::string::npos,
                   "an error is one plain line");
  }
  const sim::Schedule::Extent& extent = (*schedule)->extent();
  if (extent.ranks > 16 || extent.largest_message > 100'000) return;
  sim::Scenario scenario{.topology = sim::star(16, {}).value(), .traffic = {sim::Job{*schedule}}};
  scenario.verify_payload = true;
  const auto results = sim::simulate(scenario);
  require(results.has_value(), "a schedule that was read can run");
  require(results->metric("job_time_us").has_value() == results->warnings.empty(),
          "a job has a time, or says why it did not finish");
}

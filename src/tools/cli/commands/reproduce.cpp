#include "sim/experiments/reproduce.hpp"

#include "sim/experiments/workers.hpp"
#include "tools/cli/study_options.hpp"
#include "tools/common/messages.hpp"

namespace verbena::tools {
namespace {

std::vector<std::string> experiment_names() {
  std::vector<std::string> names;
  for (const sim::Experiment& experiment : sim::all_experiments()) names.push_back(experiment.name);
  names.emplace_back("all");
  return names;
}

void print_experiment(const sim::Report& report, const std::filesystem::path& page) {
  print_warnings(report.warnings);
  fmt::print("{}\n{}", report.title, sim::figure_text(report.lead_tables.front()));
  for (const std::string& note : report.notes) fmt::print("{}\n", note);
  fmt::print("Wrote {}, with JSON and CSV beside it.\n", page.string());
  std::fflush(stdout);
}

Result<int> run_reproduce(const Arguments& arguments) {
  const std::string name = *arguments.get("NAME");
  std::vector<sim::Experiment> chosen = sim::all_experiments();
  std::erase_if(chosen, [&](const sim::Experiment& one) { return name != "all" && one.name != name; });
  if (chosen.empty())
    return bad_input(
        fail("there is no experiment '{}'; name one of {}", name, sim::join(experiment_names(), ", ")));

  sim::ReproduceOptions options{.scenarios = arguments.get("--scenarios").value_or(shipped_scenarios()),
                                .out = *arguments.get("--out"),
                                .quick = arguments.flag("--quick"),
                                .jobs = sim::usable_cores()};
  if (const auto read = read_jobs(arguments, options.jobs); !read) return failure_of(read);
  int status = 0;
  for (const sim::Experiment& experiment : chosen) {
    const auto report = sim::reproduce(experiment, options);
    if (!report) return failure_of(report);
    if (&experiment != chosen.data()) fmt::print("\n");
    print_experiment(*report, options.out / (experiment.name + ".html"));
    if (report->has_failures) status = kSimulatedFailureStatus;
  }
  return status;
}

}  // namespace

Command reproduce_command() {
  return {.name = "reproduce",
          .summary = "Simulate a published experiment, and show its figures beside the paper's",
          .options = {{.name = "NAME",
                       .help = "The experiment: " + sim::join(experiment_names(), ", "),
                       .required = true,
                       .choices = experiment_names},
                      {"--out", "DIR", "The folder for NAME.json, NAME.html and the CSV files", true},
                      {"--quick", "", "Fewer and shorter runs, for rough figures"},
                      {"--scenarios", "DIR", "An edited copy of the scenarios that ship"},
                      jobs_option()},
          .run = run_reproduce,
          .details = "The scenarios are in share/verbena/scenarios/NAME, beside the folder of this program."};
}

}  // namespace verbena::tools

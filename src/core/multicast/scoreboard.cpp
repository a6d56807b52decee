#include "core/multicast/scoreboard.hpp"

#include <algorithm>

namespace verbena::multicast {

void append_run(std::vector<Run>& runs, Run run) {
  if (run.empty()) return;
  if (!runs.empty() && run.begin <= runs.back().end) {
    runs.back().end = std::max(runs.back().end, run.end);
  } else {
    runs.push_back(run);
  }
}

void Scoreboard::acknowledge(Index next) {
  next_ = next;
  std::erase_if(holes_, [next](const Run& hole) { return hole.end <= next; });
  // A member that expects a packet which we took for held has discarded it, and perhaps others.
  if (holes_.empty() || holes_.front().begin > next) return forget_held();
  holes_.front().begin = next;
}

void Scoreboard::forget_held() {
  holes_.clear();
  frontier_ = next_;
}

void Scoreboard::handle_report(Index next, const wire::SelectiveNak& report) {
  const auto place = [next](wire::Hole hole) { return Run{next + hole.start, next + hole.end()}; };
  holes_.swap(previous_holes_);
  holes_.clear();
  append_run(holes_, {next, next + 1});
  for (const wire::Hole& hole : report.oldest) append_run(holes_, place(hole));

  // Between the oldest and the newest holes the report is silent, and earlier ones stand.
  const bool names_all = report.oldest[0].length != 0 && report.oldest.back().length == 0;
  if (!names_all) {
    const Run silent{holes_.back().end, place(report.newest[0]).begin};
    previous_holes_.push_back({frontier_, silent.end});
    for (const Run& hole : previous_holes_) {
      append_run(holes_, {std::max(hole.begin, silent.begin), std::min(hole.end, silent.end)});
    }
  }
  for (const wire::Hole& hole : report.newest) append_run(holes_, place(hole));
  next_ = next;
  frontier_ = next + report.span;
  if (holes_.back().end >= frontier_) forget_held();
}

Run Scoreboard::first_needed(Run run) const {
  for (const Run& hole : holes_) {
    if (hole.end > run.begin) return {std::max(run.begin, hole.begin), std::min(run.end, hole.end)};
  }
  return {std::max(run.begin, frontier_), run.end};
}

}  // namespace verbena::multicast

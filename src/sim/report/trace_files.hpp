#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include "os/staged_file.hpp"
#include "sim/input/input.hpp"
#include "sim/model/results.hpp"
#include "sim/report/files.hpp"

namespace verbena::sim {

/// Of the CSV files that the scenario asks for.
std::vector<const char*> trace_names(const Input& input);
void add_traces(FileSet& files, const Input& input, const Results& results,
                const std::filesystem::path& folder);
/// Those of an earlier run would pass for this one's.
void remove_old_traces(const Input& input, const std::filesystem::path& folder);

/// The file of `--pcap`. It takes its name only once the run has ended.
class CaptureFile {
 public:
  /// If there is a `path`, has the input's scenario write to this file, which must outlive the run. `link` is
  /// like "0-17"; without it, the link is that of the first traced port, or else the topology's first.
  Result<> attach(Input& input, const std::optional<std::string>& path,
                  const std::optional<std::string>& link);
  Result<> commit();

 private:
  void flush();

  os::StagedFile file_;
  std::string pending_;
  Result<> result_;
  bool attached_ = false;
};

}  // namespace verbena::sim

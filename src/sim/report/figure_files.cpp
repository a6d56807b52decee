#include "sim/report/figure_files.hpp"

#include <fstream>
#include <set>

namespace verbena::sim {
namespace {

/// A figure carries its own name, so a copy that a user has renamed is never taken for ours.
std::string signature(const std::string& prefix, const std::filesystem::path& path) {
  return fmt::format(R"( id="verbena.{}.{}")", escaped_markup(prefix), escaped_markup(path.stem().string()));
}

bool has_signature(const std::string& prefix, const std::filesystem::path& path) {
  std::string start(256, '\0');
  std::ifstream(path).read(start.data(), static_cast<std::streamsize>(start.size()));
  return start.find(signature(prefix, path)) != std::string::npos;
}

}  // namespace

Result<> prepare_figures(const std::filesystem::path& out) {
  return prepare_folder(out).and_then([&] { return prepare_folder(out / "figures"); });
}

Result<> commit_with_figures(FileSet& files, const std::vector<Chart>& charts,
                             const std::filesystem::path& out, const std::string& prefix) {
  std::set<std::filesystem::path> written;
  for (const Chart& chart : charts) {
    const std::filesystem::path path = out / "figures" / (prefix + chart.id + ".svg");
    files.add(path, to_svg(chart, signature(prefix, path)));
    written.insert(path);
  }
  if (auto committed = files.commit(); !committed) return committed;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(out / "figures", ignored)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() == ".svg" && !written.contains(path) && entry.is_regular_file(ignored) &&
        has_signature(prefix, path))
      remove(path, ignored);
  }
  return {};
}

}  // namespace verbena::sim

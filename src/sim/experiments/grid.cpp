#include "sim/experiments/grid.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "core/base/units.hpp"

namespace verbena::sim {
namespace {

Result<> append_values(std::string_view text, std::vector<std::string>& values) {
  const size_t dots = text.find("..");
  const auto first = parse_count(text.substr(0, dots));
  if (dots == std::string_view::npos || !first) {
    values.emplace_back(text);
    return {};
  }
  const auto last = parse_count(text.substr(dots + 2));
  if (!last || *last < *first || *last - *first >= kMaxGridPoints - std::min(values.size(), kMaxGridPoints)) {
    return fail("'{}' is not a rising range of at most {} whole numbers", text, kMaxGridPoints);
  }
  for (uint64_t step = 0; step <= *last - *first; ++step) values.push_back(std::to_string(*first + step));
  return {};
}

/// "traffic.size" is short for "traffic.1.size".
bool same_key(std::string_view one, std::string_view other) {
  const auto parts = [](std::string_view key) {
    std::vector<std::string_view> all = split(key, ".");
    std::erase(all, "1");
    return all;
  };
  return parts(one) == parts(other);
}

void set_dimension(Grid& grid, const Dimension& dimension) {
  const auto found = std::ranges::find_if(
      grid.dimensions, [&](const Dimension& old) { return same_key(old.key, dimension.key); });
  (found != grid.dimensions.end() ? *found : grid.dimensions.emplace_back()) = dimension;
}

Result<> read_grid_tables(const Node& document, bool quick, Grid& grid) {
  constexpr std::string_view kPrefix = "sweep.";
  std::vector<Setting> settings = settings_in(document);
  std::erase_if(settings, [&](const Setting& setting) { return !setting.key.starts_with(kPrefix); });
  if (const Node* table = document.find("quick"); table != nullptr && quick) {
    std::ranges::copy(settings_in(*table), std::back_inserter(settings));
  }
  for (const Setting& setting : settings) {
    if (!setting.key.starts_with(kPrefix)) {
      grid.common.push_back(setting);
      continue;
    }
    const auto dimension =
        parse_dimension({setting.key.substr(kPrefix.size()), setting.value, setting.where});
    if (!dimension) return failure_of(dimension);
    set_dimension(grid, *dimension);
  }
  return {};
}

}  // namespace

Result<Dimension> parse_dimension(const Setting& setting) {
  Dimension dimension{.key = setting.key, .where = setting.where};
  if (setting.value.starts_with('[')) {
    Node holder;
    if (auto parsed = apply({"values", setting.value, setting.where}, holder); !parsed)
      return failure_of(parsed);
    for (const Node& value : holder.children.front().children) dimension.values.push_back(value_text(value));
  } else {
    for (const std::string_view part : split(setting.value, ",")) {
      const auto added = append_values(trim(part), dimension.values);
      if (!added) return fail_at(setting.where, added.error().message);
    }
  }
  if (dimension.values.empty()) return fail_at(setting.where, setting.key + " has no values");
  std::set<std::string_view> seen;
  for (const std::string& value : dimension.values) {
    if (!seen.insert(value).second) return fail_at(setting.where, fmt::format("'{}' is listed twice", value));
  }
  return dimension;
}

Result<Grid> make_grid(const Text& file, const GridOptions& options) {
  Grid grid{.file = file};
  if (is_toml(file)) {
    const auto read = parse_toml(file).and_then(
        [&](const Node& document) { return read_grid_tables(document, options.quick, grid); });
    if (!read) return failure_of(read);
  }
  for (const Setting& setting : options.settings) {
    std::erase_if(grid.dimensions,
                  [&](const Dimension& dimension) { return same_key(dimension.key, setting.key); });
    grid.common.push_back(setting);
  }
  for (const Dimension& dimension : options.dimensions) set_dimension(grid, dimension);
  size_t points = 1;
  for (const Dimension& dimension : grid.dimensions) {
    points *= dimension.values.size();
    if (points > kMaxGridPoints) {
      return fail_at(dimension.where, fmt::format("the grid passes the limit of {} points", kMaxGridPoints));
    }
  }
  return grid;
}

size_t Grid::size() const {
  size_t points = 1;
  for (const Dimension& dimension : dimensions) points *= dimension.values.size();
  return points;
}

std::vector<Setting> Grid::point(size_t index) const {
  std::vector<Setting> settings;
  size_t stride = size();
  for (const Dimension& dimension : dimensions) {
    stride /= dimension.values.size();
    settings.push_back(
        {dimension.key, dimension.values[index / stride % dimension.values.size()], dimension.where});
  }
  return settings;
}

Result<Input> Grid::input(size_t index, const FileReader& read) const {
  std::vector<Setting> settings = common;
  std::ranges::copy(point(index), std::back_inserter(settings));
  auto parsed = parse_input(file, settings, read);
  if (parsed) return parsed;
  return fail("{}", at_point(parsed.error().message, point(index)));
}

std::string at_point(const std::string& message, const std::vector<Setting>& point) {
  return point.empty() ? message : fmt::format("{} (at {})", message, join(assignments(point), " "));
}

double magnitude(std::string_view value) {
  if (const auto number = parse_number(value)) return *number;
  if (const auto share = parse_fraction(value)) return *share;
  if (const auto size = parse_size(value)) return static_cast<double>(*size);
  if (const auto time = parse_duration(value)) return static_cast<double>(time->count());
  if (const auto rate = parse_rate(value)) return static_cast<double>(rate->bits_per_second);
  return NAN;
}

FileReader remembering(FileReader read) {
  struct Memory {
    std::mutex mutex;
    std::map<std::string, Result<std::string>> files;
  };
  return [read = std::move(read), memory = std::make_shared<Memory>()](const std::string& path) {
    const std::lock_guard lock(memory->mutex);
    if (!memory->files.contains(path)) memory->files.emplace(path, read(path));
    return memory->files.at(path);
  };
}

}  // namespace verbena::sim

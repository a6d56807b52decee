#include "sim/experiments/figure.hpp"

#include <fmt/core.h>

#include <sstream>

namespace verbena::sim {
namespace {

std::string verdict(const Figure& figure) {
  if (!figure.published) return "nothing to compare";
  if (!std::isfinite(figure.value)) return "not computed";
  const Published& paper = *figure.published;
  if (figure.value >= paper.least && figure.value <= paper.most) return "yes";
  return "no: " +
         (paper.otherwise.empty() ? "we know of no cause, unless the scenario was changed" : paper.otherwise);
}

}  // namespace

Published about(double value, std::string otherwise) {
  return {show(value), 0.9 * value, 1.1 * value, std::move(otherwise)};
}

Table figure_table(std::span<const Figure> figures) {
  Table table{"Figures", {"Figure", "Simulated", "Published", "Agrees", "Other settings", "Meaning"}};
  for (const Figure& figure : figures) {
    const auto& other = figure.other_settings;
    table.rows.push_back(
        {figure.id, figure.value, figure.published ? figure.published->text : "", verdict(figure),
         other ? fmt::format("with {}; the defaults give {}", other->settings,
                             std::isfinite(other->with_defaults) ? show(other->with_defaults) : "no figure")
               : "",
         figure.description});
  }
  return table;
}

std::string figure_text(const Table& table) {
  constexpr size_t kVerdict = 3;
  Table brief{.columns = {table.columns.begin(), table.columns.begin() + kVerdict + 1}};
  std::vector<std::string> remarks{""};
  for (const std::vector<Cell>& row : table.rows) {
    const std::string agrees = show(row[kVerdict]);
    const size_t colon = agrees.find(':');
    brief.rows.push_back({row[0], row[1], row[2], agrees.substr(0, colon)});
    std::string& below = remarks.emplace_back();
    if (colon != std::string::npos) below += fmt::format("    why{}\n", agrees.substr(colon));
    if (const std::string other = show(row[kVerdict + 1]); !other.empty()) below += "    " + other + "\n";
  }
  std::istringstream lines(to_text(brief));
  std::string text;
  for (const std::string& below : remarks) {
    std::string line;
    std::getline(lines, line);
    text.append(line).append("\n").append(below);
  }
  return text;
}

}  // namespace verbena::sim

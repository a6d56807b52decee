#include "sim/experiments/figure.hpp"

#include <fmt/core.h>

namespace verbena::sim {
namespace {

std::string verdict(const Figure& figure) {
  if (!figure.published) return "nothing to compare";
  if (!std::isfinite(figure.value)) return "not computed";
  const Published& paper = *figure.published;
  if (figure.value >= paper.least && figure.value <= paper.most) return "yes";
  return "no: " + (paper.otherwise.empty() ? "we know of no cause, unless the scenario was changed" : paper.otherwise);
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

}  // namespace verbena::sim

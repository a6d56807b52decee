#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>

#include "sim/report/report.hpp"

namespace verbena::sim {

/// What a paper reports, and which of our values agree with it.
struct Published {
  std::string text;
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
  std::string otherwise;  ///< Why a value outside differs, as far as we know.
};

/// Within 10% of the paper's number.
Published about(double value, std::string otherwise = "");

/// Settings that are neither the product's defaults nor stated by the paper.
struct OtherSettings {
  std::string settings;
  double with_defaults = NAN;  ///< The same figure without them.
};

struct Figure {
  std::string id;
  std::string description;
  double value = NAN;
  std::optional<Published> published;
  std::optional<OtherSettings> other_settings;
};

Table figure_table(std::span<const Figure> figures);
/// That table for a terminal: without the descriptions, and with each remark on a line below its figure.
std::string figure_text(const Table& table);

}  // namespace verbena::sim

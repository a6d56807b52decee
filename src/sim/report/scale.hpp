#pragma once

#include <span>
#include <string>
#include <vector>

namespace verbena::sim {

/// The range and ticks of one axis.
class Scale {
 public:
  struct Tick {
    double value = 0;
    std::string label;  ///< Empty on a minor tick.
  };

  /// Covers the finite `values`. It is logarithmic only if that is wanted and all of them are above 0.
  Scale(std::span<const double> values, bool logarithmic, bool from_zero);

  /// From 0 at one end to 1 at the other. What lies beyond stays at the end.
  double place(double value) const;
  const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  void divide_evenly(bool whole_numbers);
  void divide_by_powers();

  double least_ = 0;
  double most_ = 0;
  bool logarithmic_ = false;
  std::vector<Tick> ticks_;
};

}  // namespace verbena::sim

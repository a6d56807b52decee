#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace verbena {

/// One member of a struct of counters, under the name that outputs give it.
template <typename Counters>
struct CounterField {
  std::string_view name;
  uint64_t Counters::*value;
};

struct CounterValue {
  std::string_view name;
  uint64_t value = 0;
};

/// Appends the value of each of `fields`.
template <typename Counters, typename Fields>
void read_counters(const Counters& counters, const Fields& fields, std::vector<CounterValue>& values) {
  for (const CounterField<Counters>& field : fields) values.push_back({field.name, counters.*field.value});
}

}  // namespace verbena

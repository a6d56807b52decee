// No control: the line rate, within a fixed window if the driver gives one.

#include "core/engine/congestion/config.hpp"

namespace verbena::engine::congestion {
namespace {

class FixedWindow final : public Controller {
 public:
  explicit FixedWindow(uint64_t bytes) { window_ = bytes; }

  void handle_feedback(const Feedback& /*feedback*/, Time /*now*/) override {}
};

}  // namespace

Algorithm none_algorithm() {
  return {.name = "none",
          .keys = [](std::any&) { return std::vector<Key>(); },
          .make = [](const Config&, const std::any&, const Context& context) -> std::unique_ptr<Controller> {
            if (context.window_bytes == 0) return nullptr;
            return std::make_unique<FixedWindow>(context.window_bytes);
          }};
}

}  // namespace verbena::engine::congestion

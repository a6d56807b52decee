#include "core/engine/congestion/algorithms.hpp"

namespace verbena::engine::congestion {
namespace {

class FixedWindow final : public Controller {
 public:
  explicit FixedWindow(uint64_t bytes) { window_ = bytes; }

  void handle_sent(const wire::Packet& /*packet*/, Time /*now*/) override {}
  void handle_feedback(const Feedback& /*feedback*/, Time /*now*/) override {}
};

}  // namespace

std::unique_ptr<Controller> make_controller(const Config& config, const Connection& connection) {
  switch (config.algorithm) {
    case Algorithm::kDcqcn: return make_dcqcn(config, connection);
    case Algorithm::kDctcp: return make_dctcp(config, connection);
    case Algorithm::kHpcc: return make_hpcc(config, connection);
    case Algorithm::kTimely: return make_timely(config, connection);
    case Algorithm::kNone: break;
  }
  if (connection.window_bytes == 0) return nullptr;
  return std::make_unique<FixedWindow>(connection.window_bytes);
}

}  // namespace verbena::engine::congestion

// CM messages: two managers in conversation, among damaged copies of what they have said.
#include "core/cm/ip_service.hpp"
#include "core/cm/two_managers.hpp"
#include "input.hpp"

namespace verbena::fuzz {
namespace {

using namespace std::chrono_literals;

class Conversation {
 public:
  explicit Conversation(Input& input) : input_(input) {
    for (cm::Side* side : sides_) {
      side->react = [this, side](const cm::Event& event) {
        if (event.type == cm::EventType::kRequest) held_.push_back({side, event.id});
      };
    }
  }

  void step() {
    switch (input_.below(6)) {
      case 0: start(); break;
      case 1: forge(); break;
      case 2: pair_.run_for(Duration(int64_t{1} << input_.below(36))); break;
      case 3:
        pair_.fate = [copies = input_.below(3)](auto&) { return std::vector<Duration>(copies, 50us); };
        break;
      default: act();
    }
    pair_.run_for(input_.flag() ? 1ns : 1ms);
  }

  void finish() {
    // Requests may still be on their way.
    do {
      for (const Held& held : std::exchange(held_, {})) held.side->manager.release(held.id, pair_.now);
      pair_.run_for(1min);
    } while (!held_.empty());
    for (const cm::Side* side : sides_) {
      require(side->manager.connection_count() == 0, "released connections are forgotten in time");
    }
  }

 private:
  struct Held {
    cm::Side* side;
    cm::CommunicationId id;
  };

  cm::PrivateData private_data() { return cm::PrivateData(input_.below(256)); }

  void start() {
    cm::Manager& manager = pair_.client.manager;
    const auto id = input_.flag() ? manager.look_up(pair_.forward(), 7, private_data(), pair_.now)
                                  : manager.connect(pair_.forward(), {}, {}, private_data(), pair_.now);
    if (id) held_.push_back({&pair_.client, *id});
  }

  void act() {
    if (held_.empty()) return;
    Held& held = input_.one_of(held_);
    cm::Manager& manager = held.side->manager;
    switch (input_.below(7)) {
      case 0: manager.accept(held.id, {}, private_data(), pair_.now); return;
      case 1: manager.confirm(held.id, pair_.now); return;
      case 2: manager.reject(held.id, cm::RejectReason::kConsumer, private_data(), pair_.now); return;
      case 3: manager.establish(held.id, pair_.now); return;
      case 4: return manager.disconnect(held.id, pair_.now);
      case 5: return manager.handle_peer_gone(held.id, pair_.now);
      default:
        manager.release(held.id, pair_.now);
        held = held_.back();
        held_.pop_back();
    }
  }

  void forge() {
    wire::Mad mad = cm::encode(pair_.sent.empty() ? cm::Message{} : input_.one_of(pair_.sent));
    input_.patch(mad);
    const auto message = cm::decode(mad);
    if (!message) return;
    const wire::Mad again = cm::encode(*message);
    require(cm::encode(cm::decode(again).value()) == again, "a decoded message survives encoding");
    cm::decode_ip_header(message->private_data);
    const bool to_server = input_.flag();
    cm::Side& receiver = *sides_[to_server];
    receiver.manager.handle_message({sides_[!to_server]->address, receiver.address}, *message, pair_.now);
  }

  Input& input_;
  cm::TwoManagers pair_;
  std::array<cm::Side*, 2> sides_{&pair_.client, &pair_.server};
  std::vector<Held> held_;
};

}  // namespace

void run(Input& input) {
  Conversation conversation(input);
  while (!input.empty()) conversation.step();
  conversation.finish();
}

}  // namespace verbena::fuzz

#include <algorithm>
#include <cstring>

#include "os/clock.hpp"
#include "tools/perf/payloads.hpp"
#include "tools/perf/perf.hpp"
#include "tools/perf/verbs_carrier.hpp"

namespace verbena::tools::perf {
namespace {

using namespace std::chrono_literals;

void read_every_byte(std::span<const std::byte> bytes) {
  using Block = uint64_t __attribute__((vector_size(64)));
  Block sum{};
  for (; bytes.size() >= sizeof(Block); bytes = bytes.subspan(sizeof(Block))) {
    Block block;
    std::memcpy(&block, bytes.data(), sizeof block);
    sum += block;
  }
  for (const std::byte byte : bytes) sum[0] += std::to_integer<uint64_t>(byte);
  asm volatile("" : : "m"(sum));  // Nobody uses the sum, so the compiler would drop the reads.
}

class Server {
 public:
  Server(const ServerOptions& options, LibraryCarrier& library)
      : options_(options),
        library_(library),
        plan_(value_or_throw(decode_plan(library.await_control()))),
        mix_of_(plan_.mix_of_channels()),
        received_(mix_of_.size()),
        payloads_(plan_) {}

  ServerReport run() {
    Carrier& carrier = prepare();
    for (;;) {
      auto arrival = carrier.next();
      if (!arrival) continue;
      if (arrival->channel == kControlChannel) return finish(arrival->message.text());
      handle(*arrival);
      carrier.send(arrival->channel, {});
      carrier.release(*arrival);
    }
  }

  bool uses_library() const { return !baseline_; }

 private:
  Carrier& prepare() {
    if (plan_.mode == Mode::kChannels) {
      if (library_.channel_count() != mix_of_.size())
        throw std::runtime_error("the plan names other channels");
      library_.control().send("ready 0");
      return library_;
    }
    baseline_.emplace(VerbsCarrier::Settings{.receive_bytes = plan_.largest_size(),
                                             .outstanding = plan_.outstanding_messages(),
                                             .queue_pairs = plan_.queue_pairs()},
                      library_);
    library_.control().send(fmt::format("ready {}", baseline_->listen(options_.address)));
    baseline_->accept();
    return *baseline_;
  }

  void handle(const Arrival& arrival) {
    if (arrival.channel >= mix_of_.size())
      throw std::runtime_error("a message on a channel outside the plan");
    const Time start = os::now();
    if (report_.messages++ == 0) first_ = start;
    report_.bytes += arrival.bytes.size();
    if (plan_.verify) {
      verify(arrival);
    } else if (options_.read) {
      read_every_byte(arrival.bytes);
    }
    Time now = plan_.verify || options_.read ? os::now() : start;
    for (const Time end = now + options_.work; now < end;) now = os::now();
    report_.busy += now - start;
    report_.elapsed = now - first_;
  }

  void verify(const Arrival& arrival) {
    const uint64_t number = received_[arrival.channel]++;
    const auto sent = payloads_.message(arrival.channel, number, plan_.mixes[mix_of_[arrival.channel]].size);
    const auto& got = arrival.bytes;
    if (sent.size() == got.size() && (got.empty() || std::memcmp(sent.data(), got.data(), got.size()) == 0))
      return;
    const auto offset = std::ranges::mismatch(sent, got).in1 - sent.begin();
    throw std::runtime_error(
        fmt::format("message {} of channel {} is wrong at byte {} (it has {} of {} bytes)", number,
                    arrival.channel, offset, got.size(), sent.size()));
  }

  ServerReport finish(std::string_view last_word) {
    if (last_word != fmt::format("done {}", report_.messages)) {
      throw std::runtime_error(
          fmt::format("{} messages arrived, which is not what was sent", report_.messages));
    }
    library_.control().send("ok");
    report_.verified = plan_.verify;
    return report_;
  }

  const ServerOptions& options_;
  LibraryCarrier& library_;
  Plan plan_;
  std::vector<uint32_t> mix_of_;
  std::vector<uint64_t> received_;
  Payloads payloads_;
  std::optional<VerbsCarrier> baseline_;
  Time first_{};
  ServerReport report_;
};

/// Waits for the client to leave, so that it reads the cause before it sees anything else fail.
void tell_client(const Channel& control, std::string_view cause) {
  if (control.at_end()) return;
  control.send(cause);
  control.receive(2s);
}

}  // namespace

Result<ServerReport> serve(const ServerOptions& options,
                           const std::function<void(const std::string&)>& announce) try {
  Endpoint endpoint(options.endpoint);
  announce(fmt::format("listening at port {}", endpoint.listen(options.port, options.address)));
  std::optional<Channel> control;
  while (!control) control = endpoint.accept();
  announce("serving " + control->connection().peer_address());
  LibraryCarrier library(endpoint, *control);
  std::optional<Server> server;
  try {
    ServerReport report = server.emplace(options, library).run();
    if (server->uses_library()) report.peak_unhandled_bytes = endpoint.statistics().peak_unhandled_bytes;
    return report;
  } catch (const std::exception& failure) {
    tell_client(*control, failure.what());
    throw;
  }
} catch (const std::exception& failure) {
  return fail("{}", failure.what());
}

}  // namespace verbena::tools::perf

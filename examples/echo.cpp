// `echo` serves, and `echo HOST TEXT` asks.
#include <iostream>
#include <stdexcept>
#include <verbena/channels.hpp>

void serve(verbena::Endpoint& endpoint) {
  std::cout << "listening at port " << endpoint.listen(7471) << std::endl;
  while (auto event = endpoint.next_event()) {
    if (event->kind != verbena::Event::Kind::kMessage) continue;
    try {
      // A client that reads no answers must not hold up the others.
      if (!event->channel.send(event->message.bytes(), std::chrono::seconds(1))) event->channel.close();
    } catch (const verbena::Exception& gone) {
      std::cerr << gone.what() << '\n';
    }
  }
}

void ask(verbena::Endpoint& endpoint, const char* host, std::string_view text) {
  const verbena::Channel channel = endpoint.connect(host, 7471).open_channel();
  channel.send(text);
  if (const auto answer = channel.receive()) std::cout << answer->text() << '\n';
}

int main(int argc, char** argv) try {
  if (argc != 1 && argc != 3) throw std::invalid_argument("usage: echo [HOST TEXT]");
  verbena::Endpoint endpoint;
  argc == 3 ? ask(endpoint, argv[1], argv[2]) : serve(endpoint);
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}

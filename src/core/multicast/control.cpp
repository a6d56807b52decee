#include "core/multicast/control.hpp"

#include <sodium.h>

#include <algorithm>
#include <utility>

#include "core/base/big_endian.hpp"

namespace verbena::multicast::control {
namespace {

constexpr size_t kFrameHeaderBytes = 4;  // Version, type, and the body's length in two bytes.
constexpr size_t kMaxBodyBytes = 1024;

// Text ends up on terminals and in logs.
bool is_control_character(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }

struct FieldWriter {
  std::vector<std::byte>& bytes;

  template <typename Number>
  void put(Number value) {
    bytes.resize(bytes.size() + sizeof value);
    store_big<sizeof value>(&bytes[bytes.size() - sizeof value], static_cast<uint64_t>(value));
  }
  void put(const Token& token) { bytes.insert(bytes.end(), token.begin(), token.end()); }
  void put(const std::string& text) {
    const std::string_view kept = std::string_view(text).substr(0, kMaxTextBytes);
    put(static_cast<uint8_t>(kept.size()));
    for (const char c : kept) put(static_cast<uint8_t>(is_control_character(c) ? ' ' : c));
  }
};

struct FieldReader {
  std::span<const std::byte> rest;

  template <typename Number>
  bool get(Number& value) {
    if (rest.size() < sizeof value) return false;
    value = static_cast<Number>(load_big<sizeof value>(rest.data()));
    rest = rest.subspan(sizeof value);
    return true;
  }
  bool get(Token& token) {
    return std::all_of(token.begin(), token.end(), [this](std::byte& byte) { return get(byte); });
  }
  bool get(std::string& text) {
    uint8_t length = 0;
    if (!get(length)) return false;
    text.resize(length);
    return std::all_of(text.begin(), text.end(),
                       [this](char& c) { return get(c) && !is_control_character(c); });
  }
};

// Bytes after the known fields are skipped, so that a later release may add fields.
template <size_t Type = 0>
Result<std::optional<Message>> decode_body(size_t type, FieldReader reader) {
  if constexpr (Type == std::variant_size_v<Message>) {
    return fail("a control message has the unknown type {}", type);
  } else {
    if (type != Type) return decode_body<Type + 1>(type, reader);
    std::variant_alternative_t<Type, Message> body;
    if (!std::apply([&](auto&... field) { return (reader.get(field) && ...); }, body.fields(body))) {
      return fail("a control message of type {} is malformed", type);
    }
    return std::optional<Message>(std::move(body));
  }
}

}  // namespace

std::vector<std::byte> encode(const Message& message) {
  std::vector<std::byte> bytes(kFrameHeaderBytes);
  FieldWriter writer{bytes};
  const auto put_all = [&](const auto&... field) { (writer.put(field), ...); };
  std::visit([&](const auto& body) { std::apply(put_all, body.fields(body)); }, message);
  store_big<1>(&bytes[0], kVersion);
  store_big<1>(&bytes[1], message.index());
  store_big<2>(&bytes[2], bytes.size() - kFrameHeaderBytes);
  return bytes;
}

void Decoder::append(std::span<const std::byte> bytes) {
  bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<ptrdiff_t>(std::exchange(consumed_, 0)));
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

Result<std::optional<Message>> Decoder::next() {
  const std::span<const std::byte> rest = std::span(bytes_).subspan(consumed_);
  if (rest.size() < kFrameHeaderBytes) return std::nullopt;
  if (const uint64_t version = load_big<1>(&rest[0]); version != kVersion) {
    return fail("the peer speaks version {} of the group protocol, or another protocol; this is version {}",
                version, kVersion);
  }
  const size_t length = load_big<2>(&rest[2]);
  if (length > kMaxBodyBytes)
    return fail("a control message has {} bytes; the limit is {}", length, kMaxBodyBytes);
  if (rest.size() < kFrameHeaderBytes + length) return std::nullopt;
  consumed_ += kFrameHeaderBytes + length;
  return decode_body(load_big<1>(&rest[1]), {rest.subspan(kFrameHeaderBytes, length)});
}

Result<> check_group_name(std::string_view name) {
  if (name.empty() || name.size() > kMaxTextBytes ||
      std::any_of(name.begin(), name.end(), is_control_character)) {
    return refuse(EINVAL, "a group's name takes 1 to {} bytes and no control characters", kMaxTextBytes);
  }
  return {};
}

Token prove(std::string_view secret, bool as_switch, const Token& challenge, Join join) {
  join.proof = {};
  std::vector<std::byte> text = encode(join);
  FieldWriter writer{text};
  writer.put(challenge);
  writer.put(as_switch);

  Token proof;
  static_assert(sizeof proof == crypto_auth_hmacsha256_BYTES);
  crypto_auth_hmacsha256_state state;
  crypto_auth_hmacsha256_init(
      &state, reinterpret_cast<const unsigned char*>(secret.empty() ? "" : secret.data()), secret.size());
  crypto_auth_hmacsha256_update(&state, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(proof.data()));
  return proof;
}

bool tokens_match(const Token& a, const Token& b) { return sodium_memcmp(a.data(), b.data(), a.size()) == 0; }

}  // namespace verbena::multicast::control

#include "nic/verbs/object.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <thread>
#include <vector>

#include "nic/verbs/adverse_timing.hpp"
#include "nic/verbs/limits.hpp"
#include "nic/verbs/strict/monitor.hpp"

namespace verbena::nic::verbs {
namespace {

constexpr size_t kObjectKinds = static_cast<size_t>(Object::Kind::kContext) + 1;

/// Every object of the process. A forked child has objects of two runtimes, so the lock of one is not
/// enough. This one is taken only inside a runtime's, so fork never finds it held.
struct Registry {
  runtime::Lock lock;
  std::array<std::map<uint32_t, std::unique_ptr<Object>>, kObjectKinds> objects;

  auto& of(Object::Kind kind) { return objects[static_cast<size_t>(kind)]; }
};

/// Never destroyed: the program may use its objects until it has exited.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

constinit std::atomic<uint32_t> last_serial = 0;

void delete_object(Object& object) {
  const std::lock_guard runtime_lock(object.runtime);
  const std::lock_guard lock(registry().lock);
  registry().of(object.kind).erase(uint32_t{object.serial});
}

/// With the lock held. Each comes before those that it uses.
std::vector<Object*> objects_in_closing_order(const std::function<bool(const Object&)>& wanted) {
  std::vector<Object*> found;
  const std::lock_guard lock(registry().lock);
  for (const auto& objects : registry().objects) {
    for (auto entry = objects.rbegin(); entry != objects.rend(); ++entry) {
      if (wanted(*entry->second)) found.push_back(entry->second.get());
    }
  }
  return found;
}

/// With the lock held.
Result<> release_object(Object& object) {
  return object.release().map([&] {
    if (strict::Monitor* monitor = strict::monitor(object)) monitor->forget(object);
    if (AdverseTiming* timing = AdverseTiming::of(object.runtime)) timing->forget(object);
  });
}

Result<> release_if_idle(Object& object) {
  const std::lock_guard lock(object.runtime);
  if (object.users != 0) {
    const auto users = objects_in_closing_order([&](const Object& other) { return other.uses(object); });
    return refuse(EBUSY, "{} is still used by {}{}", object.describe(), users.front()->describe(),
                  users.size() > 1 ? fmt::format(" and {} more", users.size() - 1) : "");
  }
  return object.check_idle().and_then([&] { return release_object(object); });
}

void await_acknowledgements(std::string_view call, const Object& object) {
  using std::chrono::milliseconds;
  constexpr int kSuspiciousWaits = 1000;
  for (int waits = 0; object.unacknowledged_events > 0 && !object.runtime.inherited(); ++waits) {
    if (waits == kSuspiciousWaits && explaining()) {
      Runtime::report(fmt::format("{}: waits for the program to acknowledge {} event(s) of this object", call,
                                  object.unacknowledged_events.load()));
    }
    std::this_thread::sleep_for(milliseconds(1));
  }
}

}  // namespace

Object::Object(Kind its_kind, Runtime& its_runtime, ibv_context* its_context, const Parts& its_parts)
    : kind(its_kind), serial(++last_serial), runtime(its_runtime), opened_by(its_context) {
  set_parts(its_parts);
}

void Object::set_parts(const Parts& parts) {
  for (Object* part : parts) {
    if (part != nullptr) ++part->users;
  }
  for (Object* part : std::exchange(parts_, parts)) {
    if (part != nullptr) --part->users;
  }
}

bool Object::uses(const Object& other) const { return std::ranges::find(parts_, &other) != parts_.end(); }

Result<> check_part(std::string_view name, const Object* part, const Runtime& runtime,
                    const ibv_context* context) {
  if (part == nullptr) return {};
  if (part->opened_by != context) return refuse(EINVAL, "{} belongs to another ibv_context", name);
  if (&part->runtime != &runtime)
    return refuse(EINVAL, "{} was made before fork, by the parent process", name);
  return {};
}

Result<> register_object(std::unique_ptr<Object> object) {
  const size_t limit = object->kind == Object::Kind::kQueuePair ? runtime::kMaxQueuePairs : kMaxObjects;
  try {
    const std::lock_guard lock(registry().lock);
    auto& objects = registry().of(object->kind);
    if (objects.size() < limit) {
      const uint32_t serial = object->serial;
      objects.emplace_hint(objects.end(), serial, std::move(object));
      return {};
    }
  } catch (const std::bad_alloc&) {
    release_object(*object);
    throw;
  }
  release_object(*object);
  return refuse(ENOMEM, "the process already has {} objects of this kind, the device's limit", limit);
}

void for_each_object(Object::Kind kind, const std::function<void(Object&)>& visit) {
  std::vector<Object*> objects;
  {
    const std::lock_guard lock(registry().lock);
    for (const auto& entry : registry().of(kind)) objects.push_back(entry.second.get());
  }
  for (Object* object : objects) visit(*object);
}

int destroy_object(std::string_view call, Object& object) {
  if (const auto released = release_if_idle(object); !released) return report(call, released.error());
  await_acknowledgements(call, object);
  delete_object(object);
  return 0;
}

void destroy_objects_of(const ibv_context* context, Runtime& opener) {
  const auto belongs = [&](const Object& object) { return object.opened_by == context; };
  std::unique_lock lock(opener);
  const std::vector<Object*> objects = objects_in_closing_order(belongs);
  lock.unlock();
  for (Object* object : objects) {
    {
      const std::lock_guard object_lock(object->runtime);
      if (explaining() && !object->runtime.inherited()) {
        Runtime::report("ibv_close_device: leaked " + object->describe());
      }
      release_object(*object);
    }
    delete_object(*object);
  }
}

void report_leaks(const Runtime& runtime) {
  const auto belongs = [&](const Object& object) {
    return &object.runtime == &runtime && !object.lasts_by_design;
  };
  for (const Object* object : objects_in_closing_order(belongs)) {
    Runtime::report("at exit: leaked " + object->describe());
  }
}

}  // namespace verbena::nic::verbs

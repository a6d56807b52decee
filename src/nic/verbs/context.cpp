// Listing, opening and closing the device.
#include "nic/verbs/context.hpp"

#include <algorithm>
#include <cstdio>

#include "nic/verbs/caller.hpp"
#include "nic/verbs/port.hpp"

namespace verbena::nic::verbs {
namespace {

/// libmlx5 and libefa tell their own devices by a pointer that follows the public structure.
struct PaddedDevice {
  ibv_device device{.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB};
  std::array<void*, 32> zeros{};
};

std::span<PaddedDevice> all_devices() {
  static std::array<PaddedDevice, runtime::kMaxDevices> padded;
  static const size_t count = [] {
    const size_t devices = device_count();
    for (size_t index = 0; index < devices; ++index) {
      ibv_device& device = padded[index].device;
      const std::string name = device_name(index);
      snprintf(device.name, sizeof device.name, "%s", name.c_str());
      snprintf(device.dev_name, sizeof device.dev_name, "uverbs%zu", index);
      snprintf(device.dev_path, sizeof device.dev_path, "/sys/class/infiniband_verbs/uverbs%zu", index);
      snprintf(device.ibdev_path, sizeof device.ibdev_path, "/sys/class/infiniband/%s", name.c_str());
    }
    return devices;
  }();
  return std::span(padded).first(count);
}

/// -1 if it is not one of ours.
int index_of(const ibv_device* device) {
  const auto devices = all_devices();
  const auto found = std::ranges::find(devices, device, [](PaddedDevice& each) { return &each.device; });
  return found == devices.end() ? -1 : static_cast<int>(found - devices.begin());
}

Result<std::unique_ptr<Context>> open_context(Runtime& runtime) {
  auto events = EventQueue::open();
  if (!events) return failure_of(events);
  auto command = EventQueue::open_counter();
  if (!command) return failure_of(command);
  return std::make_unique<Context>(runtime, std::move(*events), std::move(*command));
}

}  // namespace

Context::Context(Runtime& its_runtime, std::shared_ptr<EventQueue> its_events, os::Descriptor command_file)
    : Object(Kind::kContext, its_runtime, nullptr),
      verbs_context{},
      events(std::move(its_events)),
      command(std::move(command_file)) {
  sz = sizeof(verbs_context);
  context.device = &all_devices()[runtime.device()].device;
  context.cmd_fd = command.get();
  context.async_fd = events->descriptor();
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;
  for (const auto install : {install_query_calls, install_domain_calls, install_memory_calls,
                             install_completion_calls, install_poll_calls, install_queue_pair_calls,
                             install_shared_queue_calls, install_post_calls, install_unsupported_calls}) {
    install(*this);
  }
}

std::string Context::describe() const {
  return fmt::format("context {} of {}", serial, context.device->name);
}

Result<Runtime*> attach_runtime(ibv_context* context) {
  Context& opened = Context::of(context);
  if (!opened.runtime.inherited()) return &opened.runtime;
  auto handle = open_runtime(opened.runtime.device());
  if (!handle) return failure_of(handle);
  Runtime* runtime = handle->get();
  const std::lock_guard lock(*runtime);
  // The one that was there is dropped after the lock.
  opened.handle.swap(*handle);
  return runtime;
}

void for_each_context(const std::function<void(Context&)>& visit) {
  for_each_object(Object::Kind::kContext, [&](Object& object) { visit(static_cast<Context&>(object)); });
}

VERBENA_BEGIN_VERBS

ibv_device** ibv_get_device_list(int* num_devices) {
  const auto devices = all_devices();
  auto** list = new (std::nothrow) ibv_device*[devices.size() + 1]();
  if (num_devices != nullptr) *num_devices = list == nullptr ? 0 : static_cast<int>(devices.size());
  if (list == nullptr) {
    errno = ENOMEM;
    return nullptr;
  }
  for (size_t index = 0; index < devices.size(); ++index) list[index] = &devices[index].device;
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

int ibv_get_device_index(ibv_device* device) { return index_of(device); }

__be64 ibv_get_device_guid(ibv_device* device) { return node_guid(index_of(device)); }

ibv_context* ibv_open_device(ibv_device* device) {
  if (index_of(device) < 0) {
    report(__func__, refuse(ENODEV, "the device is not from ibv_get_device_list"));
    return nullptr;
  }
  auto handle = open_runtime(index_of(device));
  const Result<Runtime*> runtime = handle ? Result<Runtime*>(handle->get()) : failure_of(handle);
  auto* opened = create_object_in<Context>(__func__, runtime, open_context);
  if (opened == nullptr) return nullptr;
  opened->handle = std::move(*handle);
  opened->lasts_by_design = is_in_library(__builtin_return_address(0), "librdmacm");
  return &opened->context;
}

int ibv_close_device(ibv_context* context) {
  Context& closing = Context::of(context);
  destroy_objects_of(context, closing.runtime);
  const Runtime::Handle last_to_go = std::move(closing.handle);
  return destroy_object(__func__, closing) == 0 ? 0 : -1;
}

// Registration pins no pages, so fork needs no preparation.
int ibv_fork_init() { return 0; }

ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }

VERBENA_END_VERBS

VERBENA_EXPORT int ibv_dontfork_range(void* /*base*/, size_t /*size*/) { return 0; }

VERBENA_EXPORT int ibv_dofork_range(void* /*base*/, size_t /*size*/) { return 0; }

}  // namespace verbena::nic::verbs

#include "backends/sycl/device.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <sycl/sycl.hpp>
#include <utility>

#include "backends/kernels/work_item.h"

namespace gpufuzz::sycl_backend {

using Buffer = sycl::buffer<uint64_t>;

struct Array {
  explicit Array(size_t count) : words(count) {}
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() {
    if (usm != nullptr) {
      sycl::event::wait(users);  // sycl::free does not.
      sycl::free(usm, *context);
    }
  }

  size_t words;
  Words host;  ///< It has to outlive the buffer.
  std::optional<Buffer> buffer;

  uint64_t* usm = nullptr;
  std::optional<sycl::context> context;
  std::optional<sycl::event> written;
  int writer = 0;
  std::vector<sycl::event> users;
};

namespace {

using kernels::Element;
using kernels::Kernel;

template <class T>
class OnBuffers;
template <class T>
class OnUsm;
template <class T>
class FromNothing;

template <class Accessor>
void* address_of(const Accessor& accessor) {
  return const_cast<uint64_t*>(&accessor[0]);
}

template <class T>
void launch_on_buffers(sycl::handler& handler, Kernel kernel, const std::vector<Handle>& reads,
                       Buffer& writes) {
  const bool partial = kernels::writes_part(kernel);
  const sycl::accessor out(writes, handler, sycl::read_write,
                           partial ? sycl::property_list() : sycl::property_list(sycl::no_init));
  const sycl::range<1> items(kernel.items);
  if (reads.empty()) {
    return handler.parallel_for<FromNothing<T>>(items, [=](sycl::item<1> item) {
      Kernel bound = kernel;
      bound.out = address_of(out);
      kernels::WorkItem<T>(bound, item[0]).run();
    });
  }
  // One kernel serves every number of operands, so the last is repeated where there are fewer.
  const size_t count = reads.size();
  const sycl::accessor first(*reads[0]->buffer, handler, sycl::read_only);
  const auto second =
      count > 1 ? sycl::accessor(*reads[1]->buffer, handler, sycl::read_only) : first;
  const auto third =
      count > 2 ? sycl::accessor(*reads[2]->buffer, handler, sycl::read_only) : second;
  handler.parallel_for<OnBuffers<T>>(items, [=](sycl::item<1> item) {
    Kernel bound = kernel;
    bound.out = address_of(out);
    bound.in[0] = address_of(first);
    bound.in[1] = count > 1 ? address_of(second) : nullptr;
    bound.in[2] = count > 2 ? address_of(third) : nullptr;
    kernels::WorkItem<T>(bound, item[0]).run();
  });
}

template <class T>
void launch_on_usm(sycl::handler& handler, Kernel kernel, const std::vector<Handle>& reads,
                   uint64_t* writes) {
  kernel.out = writes;
  for (size_t i = 0; i < reads.size(); ++i) {
    kernel.in[i] = reads[i]->usm;
  }
  handler.parallel_for<OnUsm<T>>(sycl::range<1>(kernel.items), [=](sycl::item<1> item) {
    kernels::WorkItem<T>(kernel, item[0]).run();
  });
}

}  // namespace

bool is_out_of_memory(const std::exception& error) {
  const auto* from_sycl = dynamic_cast<const sycl::exception*>(&error);
  return from_sycl != nullptr && from_sycl->code() == sycl::errc::memory_allocation;
}

struct Device::State {
  /// Buffers order their own work. For USM that is the user's duty, but within an in-order queue.
  template <class Record>
  void submit(int queue, std::vector<Handle> reads, const Handle& writes, Record record) {
    if (writes) {
      reads.push_back(writes);
    }
    const sycl::event done = queues[queue].submit([&](sycl::handler& handler) {
      for (const Handle& array : reads) {
        if (array->written && !careless &&
            (array->writer != queue || !queues[queue].is_in_order())) {
          handler.depends_on(*array->written);
        }
      }
      record(handler);
    });
    latest = done;
    for (const Handle& array : reads) {
      if (array->usm != nullptr) {
        array->users.push_back(done);
      }
    }
    if (writes && writes->usm != nullptr) {
      writes->written = done;
      writes->writer = queue;
    }
  }

  sycl::device device;
  bool careless = false;
  std::vector<sycl::exception> errors;
  std::vector<Words> sources;  ///< Of copies that may not have run yet.
  std::vector<sycl::queue> queues;
  std::optional<sycl::event> latest;
};

Device::Device(bool on_gpu, const std::vector<bool>& in_order, bool careless)
    : state_(new State{
          on_gpu ? sycl::device(sycl::gpu_selector_v) : sycl::device(sycl::cpu_selector_v),
          careless}) {
  if (!state_->device.has(sycl::aspect::fp64)) {
    throw std::runtime_error("the kernels need one with double precision");
  }
  const sycl::async_handler collect = [state = state_.get()](const sycl::exception_list& errors) {
    for (const std::exception_ptr& error : errors) {
      try {
        std::rethrow_exception(error);
      } catch (const sycl::exception& caught) {
        state->errors.push_back(caught);
      }
    }
  };
  const sycl::context context(state_->device, collect);
  for (const bool ordered : in_order) {
    state_->queues.emplace_back(
        context, state_->device, collect,
        ordered ? sycl::property_list(sycl::property::queue::in_order()) : sycl::property_list());
  }
}

Device::~Device() = default;

Description Device::describe() const {
  const sycl::device& device = state_->device;
  const sycl::platform platform = device.get_platform();
  return {{{"sycl", platform.get_info<sycl::info::platform::vendor>() + ", " +
                        platform.get_info<sycl::info::platform::version>()},
           {device.is_gpu() ? "gpu" : "cpu", device.get_info<sycl::info::device::name>()},
           {"driver", device.get_info<sycl::info::device::driver_version>()}},
          device.get_info<sycl::info::device::global_mem_size>()};
}

Handle Device::allocate(size_t words, bool usm) {
  auto array = std::make_shared<Array>(words);
  if (!usm) {
    array->buffer.emplace(sycl::range<1>(words));
    return array;
  }
  array->context = state_->queues[0].get_context();
  array->usm = sycl::malloc_device<uint64_t>(words, state_->queues[0]);
  if (array->usm == nullptr) {
    throw sycl::exception(sycl::make_error_code(sycl::errc::memory_allocation),
                          "malloc_device has no " + std::to_string(words * 8) + " bytes");
  }
  return array;
}

Handle Device::wrap(Words data) {
  auto array = std::make_shared<Array>(data.size());
  array->host = std::move(data);
  array->buffer.emplace(array->host.data(), sycl::range<1>(array->words));
  return array;
}

Handle Device::upload(int queue, Words data, bool usm) {
  Handle array = allocate(data.size(), usm);
  // A buffer that has no host pointer may be destroyed without waiting for this copy.
  const uint64_t* source = state_->sources.emplace_back(std::move(data)).data();
  state_->submit(queue, {}, array, [&](sycl::handler& handler) {
    if (usm) {
      handler.memcpy(array->usm, source, array->words * 8);
    } else {
      handler.copy(source,
                   sycl::accessor(*array->buffer, handler, sycl::write_only, sycl::no_init));
    }
  });
  return array;
}

void Device::fill(int queue, const Handle& array, uint64_t word) {
  launch(queue,
         {.routine = kernels::Routine::Fill,
          .element = Element::I64,
          .items = static_cast<int64_t>(array->words),
          .integer = static_cast<int64_t>(word)},
         {}, array);
}

void Device::launch(int queue, const Kernel& kernel, const std::vector<Handle>& reads,
                    const Handle& writes) {
  state_->submit(queue, reads, writes, [&](sycl::handler& handler) {
    kernels::with_storage(kernel.element, [&](auto zero) {
      if (writes->buffer) {
        launch_on_buffers<decltype(zero)>(handler, kernel, reads, *writes->buffer);
      } else {
        launch_on_usm<decltype(zero)>(handler, kernel, reads, writes->usm);
      }
    });
  });
}

void Device::download(int queue, const Handle& array, Words& target) {
  state_->submit(queue, {array}, nullptr, [&](sycl::handler& handler) {
    if (array->buffer) {
      handler.copy(sycl::accessor(*array->buffer, handler, sycl::read_only), target.data());
    } else {
      handler.memcpy(target.data(), array->usm, array->words * 8);
    }
  });
}

void Device::read(int queue, const Handle& array, Words& target) {
  if (array->buffer) {
    const sycl::host_accessor data(*array->buffer, sycl::read_only);
    std::copy_n(&data[0], array->words, target.begin());
  } else {
    download(queue, array, target);
    array->users.back().wait();
  }
}

void Device::write_back(int queue, const Handle& array, Words& target) {
  if (!array->buffer) {
    return read(queue, array, target);
  }
  Buffer copy(target.data(), sycl::range<1>(array->words));
  state_->submit(queue, {}, nullptr, [&](sycl::handler& handler) {
    handler.copy(sycl::accessor(*array->buffer, handler, sycl::read_only),
                 sycl::accessor(copy, handler, sycl::write_only, sycl::no_init));
  });
}

bool Device::move_to_host(const Handle& array) {
  if (array->buffer) {
    const sycl::host_accessor claimed(*array->buffer, sycl::read_write);
  }
  return array->buffer.has_value();
}

void Device::let_runtime_catch_up() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  while (state_->latest && std::chrono::steady_clock::now() < deadline &&
         state_->latest->get_info<sycl::info::event::command_execution_status>() ==
             sycl::info::event_command_status::submitted) {
  }
}

void Device::finish() {
  state_->latest.reset();
  for (sycl::queue& queue : state_->queues) {
    queue.wait_and_throw();
  }
  state_->sources.clear();
  const std::vector<sycl::exception> errors = std::exchange(state_->errors, {});
  // Work that needed a refused allocation fails in other ways too.
  const auto refusal = std::find_if(errors.begin(), errors.end(), is_out_of_memory);
  if (!errors.empty()) {
    throw sycl::exception(refusal != errors.end() ? *refusal : errors[0]);
  }
}

}  // namespace gpufuzz::sycl_backend

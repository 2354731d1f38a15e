#include "backends/preload/library/work.h"

#include <cstring>

#include "backends/preload/library/driver.h"

namespace gpufuzz::preload {
namespace {

void visit_words(const void* data, size_t bytes, const Work& work,
                 void (*visit)(Address, const Work&)) {
  for (size_t at = 0; data != nullptr && at + sizeof(Address) <= bytes; at += sizeof(Address)) {
    Address word = 0;
    std::memcpy(&word, static_cast<const char*>(data) + at, sizeof word);
    visit(word, work);
  }
}

}  // namespace

Place place_of(Address address) {
  int type = 0;
  if (address != 0 && driver.pointer_attribute(&type, kMemoryTypeAttribute, address) != kSuccess) {
    return Place::kPageable;
  }
  return type == kHostMemory ? Place::kPinned : Place::kDevice;
}

bool blocks_host(const Work& work) {
  if (work.source.address == 0 && work.destination.address == 0) {
    return false;
  }
  const Place source = place_of(work.source.address);
  const Place destination = place_of(work.destination.address);
  if (work.synchronous) {
    return source != Place::kDevice || destination != Place::kDevice;
  }
  return destination == Place::kPageable ||
         (source == Place::kPageable && work.source.bytes() > kLargestInlineUpload);
}

bool copies_pinned_memory(const Work& work) {
  return !work.synchronous && (place_of(work.source.address) == Place::kPinned ||
                               place_of(work.destination.address) == Place::kPinned);
}

// A launch takes either a function or a library's kernel, and only the driver can tell which.

const char* name_of(const Work& work) {
  const char* name = nullptr;
  if (work.kernel != nullptr && driver.function_name(&name, work.kernel) != kSuccess) {
    driver.kernel_name(&name, work.kernel);
  }
  return name != nullptr ? name : work.call_name;
}

void load_kernel(const Work& work) {
  Function function = nullptr;
  if (work.kernel != nullptr && driver.load_function(work.kernel) != kSuccess &&
      driver.kernel_function(&function, work.kernel) == kSuccess) {
    driver.load_function(function);
  }
}

void for_each_address(const Work& work, void (*visit)(Address, const Work&)) {
  visit(work.destination.address, work);
  visit(work.source.address, work);
  size_t offset = 0;
  size_t bytes = 0;
  if (work.parameters != nullptr) {
    const char* name = nullptr;
    const auto& describe = driver.function_name(&name, work.kernel) == kSuccess
                               ? driver.function_parameter
                               : driver.kernel_parameter;
    for (size_t i = 0; describe(work.kernel, i, &offset, &bytes) == kSuccess; ++i) {
      visit_words(work.parameters[i], bytes, work, visit);
    }
  }
  const void* buffer = nullptr;
  for (void** option = work.extra; option != nullptr && option[0] != nullptr; option += 2) {
    if (reinterpret_cast<uintptr_t>(option[0]) == kExtraBuffer) {
      buffer = option[1];
    } else if (reinterpret_cast<uintptr_t>(option[0]) == kExtraBufferSize) {
      bytes = *static_cast<const size_t*>(option[1]);
    }
  }
  visit_words(buffer, bytes, work, visit);
}

}  // namespace gpufuzz::preload

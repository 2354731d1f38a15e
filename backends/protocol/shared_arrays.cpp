#include "backends/protocol/shared_arrays.h"

#include <sys/mman.h>
#include <unistd.h>

namespace gpufuzz {

void SharedArrays::Unmap::operator()(uint8_t* start) const { munmap(start, size); }

SharedArrays::SharedArrays(const Descriptor& file) {
  const off_t size = lseek(file.get(), 0, SEEK_END);
  // Otherwise rare large cases would make a campaign's memory creep up for its first minutes.
  constexpr int kFlags = MAP_SHARED | MAP_POPULATE;
  void* start =
      size > 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE, kFlags, file.get(), 0) : MAP_FAILED;
  if (start != MAP_FAILED) {
    start_ = {static_cast<uint8_t*>(start), Unmap{static_cast<size_t>(size)}};
  }
}

SharedArrays SharedArrays::create(const Descriptor& file) {
  // For 16 cases in flight, each with 32 arrays of 4096 doubles. A larger case takes far longer
  // than its trip through a pipe.
  constexpr off_t kSize = 16 << 20;
  return ftruncate(file.get(), kSize) == 0 ? SharedArrays(file) : SharedArrays(Descriptor());
}

}  // namespace gpufuzz

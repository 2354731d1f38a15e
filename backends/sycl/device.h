#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "backends/kernels/kernel.h"

// All that the worker asks of SYCL. A SYCL compiler reads this, so it includes little.
namespace gpufuzz::sycl_backend {

/// A buffer, or a block of USM. Destroying it waits for the work that uses it.
struct Array;
using Handle = std::shared_ptr<Array>;

/// Host memory that any element is aligned in. It is never empty.
using Words = std::vector<uint64_t>;

bool is_out_of_memory(const std::exception& error);

struct Description {
  std::map<std::string, std::string> versions;
  uint64_t memory = 0;
};

/// Its methods throw what SYCL throws.
class Device {
 public:
  /// There is a queue for each element of `in_order`.
  Device(bool on_gpu, const std::vector<bool>& in_order, bool careless);
  ~Device();

  Description describe() const;

  Handle allocate(size_t words, bool usm);
  /// A buffer that is given the host's pointer.
  static Handle wrap(Words data);
  /// An explicit copy into a fresh array.
  Handle upload(int queue, Words data, bool usm);
  void fill(int queue, const Handle& array, uint64_t word);
  void launch(int queue, const kernels::Kernel& kernel, const std::vector<Handle>& reads,
              const Handle& writes);

  /// These wait for the array.
  void read(int queue, const Handle& array, Words& target);
  void write_back(int queue, const Handle& array, Words& target);
  /// This fills the target by the time that finish() returns.
  void download(int queue, const Handle& array, Words& target);

  /// Makes the host's copy of a buffer the only current one. Returns false for USM.
  static bool move_to_host(const Handle& array);

  /// A runtime may hand work to the driver from a thread of its own. This gives it a moment to.
  void let_runtime_catch_up();

  /// Waits for every queue, and throws one of the asynchronous errors if there were any.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpufuzz::sycl_backend

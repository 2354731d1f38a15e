#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gpufuzz::races {

/// The copies through a tensor map that a kernel's code holds. Only some versions of the Sanitizer
/// API show the loads, and none shows the stores, so this is how their absence gets noticed.
struct TensorCopies {
  bool loads = false;
  bool stores = false;
};

struct CubinFacts {
  bool is_ours = false;  ///< It holds the stall kernel or the harvest kernel.
  /// Only of the kernels that have any.
  std::map<std::string, TensorCopies, std::less<>> tensor_copies;
};

CubinFacts inspect_cubin(std::string_view image);

}  // namespace gpufuzz::races

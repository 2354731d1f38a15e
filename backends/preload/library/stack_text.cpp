#include "backends/preload/library/stack_text.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstring>

#include "backends/preload/library/table.h"

namespace gpufuzz::preload {

void print_frames(char* text, void* const* frames, int count) {
  const TextBuffer program;
  if (program.data == nullptr || readlink("/proc/self/exe", program.data, PATH_MAX) < 0) {
    return;
  }
  size_t used = 0;
  for (int i = 0; i < count && used < kLongestText; ++i) {
    // A return address lies just after the call, perhaps on the next line.
    const char* call = static_cast<const char*>(frames[i]) - 1;
    Dl_info info{};
    link_map* file = nullptr;
    if (dladdr1(call, &info, reinterpret_cast<void**>(&file), RTLD_DL_LINKMAP) != 0 &&
        std::strstr(file->l_name, "libgpufuzz-") == nullptr) {
      used += std::snprintf(text + used, kLongestText - used, "%s\t0x%zx\t%s\n",
                            file->l_name[0] != 0 ? file->l_name : program.data,
                            static_cast<size_t>(key_of(call) - file->l_addr),
                            info.dli_sname != nullptr ? info.dli_sname : "");
    }
  }
}

}  // namespace gpufuzz::preload

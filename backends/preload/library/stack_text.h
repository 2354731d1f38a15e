#pragma once

// Native stacks as a Record describes them. The race checker is built with this too.

#include <cstddef>
#include <cstdlib>

namespace gpufuzz::preload {

constexpr size_t kLongestText = 32 << 10;

/// On the heap, since a runtime's threads can have small stacks.
struct TextBuffer {
  TextBuffer() = default;
  TextBuffer(const TextBuffer&) = delete;
  TextBuffer& operator=(const TextBuffer&) = delete;
  ~TextBuffer() { std::free(data); }

  char* data = static_cast<char*>(std::calloc(kLongestText + 1, 1));
};

/// `text` is a fresh TextBuffer's. This takes milliseconds for a frame in a large library.
void print_frames(char* text, void* const* frames, int count);

}  // namespace gpufuzz::preload

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <type_traits>

namespace gpufuzz::preload {

/// An ordered map from handles or addresses that needs no C++ runtime. It has no destructor,
/// because programs call the driver from their exit handlers. A change moves the values.
template <class Value>
class Table {
  static_assert(std::is_trivially_copyable_v<Value>);

 public:
  struct Row {
    uint64_t key;
    Value value;
  };

  Row* begin() const { return rows_; }
  Row* end() const { return rows_ + size_; }
  bool empty() const { return size_ == 0; }
  void clear() { size_ = 0; }

  /// The first row whose key is not less than `key`.
  Row* from(uint64_t key) const {
    return std::partition_point(begin(), end(), [&](const Row& row) { return row.key < key; });
  }

  Value* find(uint64_t key) const {
    Row* row = from(key);
    return row != end() && row->key == key ? &row->value : nullptr;
  }

  /// The row with the greatest key that is not above `key`, if there is one.
  Row* at_or_below(uint64_t key) const {
    Row* row = std::partition_point(begin(), end(), [&](const Row& it) { return it.key <= key; });
    return row == begin() ? nullptr : row - 1;
  }

  /// Adds a default value if there is none.
  Value& operator[](uint64_t key) {
    const size_t at = from(key) - begin();
    if (at == size_ || rows_[at].key != key) {
      if (size_ == capacity_) {
        grow();
      }
      std::memmove(rows_ + at + 1, rows_ + at, (size_++ - at) * sizeof(Row));
      rows_[at] = {key, Value{}};
    }
    return rows_[at].value;
  }

  void erase(uint64_t key) {
    if (Row* row = from(key); row != end() && row->key == key) {
      std::memmove(row, row + 1, (end() - row - 1) * sizeof(Row));
      --size_;
    }
  }

  template <class Predicate>
  void erase_if(Predicate unwanted) {
    size_ = std::remove_if(begin(), end(), unwanted) - begin();
  }

 private:
  void grow() {
    capacity_ = std::max<size_t>(16, 2 * capacity_);
    void* larger = std::realloc(rows_, capacity_ * sizeof(Row));
    if (larger == nullptr) {
      std::abort();
    }
    rows_ = static_cast<Row*>(larger);
  }

  Row* rows_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

inline uint64_t key_of(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

}  // namespace gpufuzz::preload

#include "tests/backends/preload/stand_in/patches.h"

#include <atomic>
#include <map>
#include <vector>

namespace gpufuzz::stand_in {
namespace {

using namespace races::device;

/// Never destroyed, since the device's thread outlives main.
std::vector<Record>& marked_words() {
  static auto* records = new std::vector<Record>;
  return *records;
}

void publish(Ring& ring, const Record& record) {
  static auto* heads = new std::map<const Ring*, uint64_t>;
  uint64_t& head = (*heads)[&ring];
  head = std::max(head, ring.tail);
  Record& place = ring.records[head++ % kRingRecords];
  place = {record.key, record.first, record.last};
  std::atomic_ref(place.kind).store(record.kind);
}

}  // namespace

void mark_word(const void* patch_data, Use use, const void* address) {
  if (patch_data != nullptr) {
    const uint64_t element = reinterpret_cast<uint64_t>(address) / 4;
    const auto index = static_cast<uint16_t>(element % kTileElements);
    const uint32_t ticket = reinterpret_cast<uint64_t>(patch_data) % kTickets;
    marked_words().push_back(
        {Key::of(ticket, tagged(use, 2, element)).word, index, index, Record::Kind::Run});
  }
}

void harvest(Ring& ring, uint32_t first_ticket, uint32_t tickets) {
  std::erase_if(marked_words(), [&](const Record& record) {
    const bool is_own = Key{record.key}.ticket() - first_ticket < tickets;
    if (is_own) {
      publish(ring, record);
    }
    return is_own;
  });
  publish(ring, {Key::of(first_ticket).word, 0, 0, Record::Kind::Done});
}

}  // namespace gpufuzz::stand_in

#include "backends/preload/library/loans.h"

#include <bit>

#include "backends/preload/library/driver.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/table.h"

namespace gpufuzz::preload {
namespace {

constexpr unsigned kEventWithoutTiming = 2;

/// Sizes by address.
constinit Table<uint64_t> loans;
constinit std::atomic<bool> any_loan{false};
/// For each event that follows a use, the address of the loan.
constinit Table<Address> loan_uses;

Event event_of_use(uint64_t key) { return std::bit_cast<Event>(key); }

void note_if_lent(Address address, const Work& work) {
  const Lock lock;
  const auto* loan = loans.at_or_below(address);
  Event event = nullptr;
  if (loan != nullptr && address - loan->key < loan->value &&
      driver.create_event(&event, kEventWithoutTiming) == kSuccess) {
    driver.record_event(event, work.stream);
    loan_uses[key_of(event)] = loan->key;
  }
}

}  // namespace

void begin_loan(Address address, uint64_t bytes) {
  const Lock lock;
  loans[address] = bytes;
  any_loan = true;
}

bool end_loan(Address address) {
  const Lock lock;
  bool in_use = false;
  loan_uses.erase_if([&](const auto& use) {
    if (use.value == address) {
      in_use |= driver.query_event(event_of_use(use.key)) == kNotReady;
      driver.destroy_event(event_of_use(use.key));
    }
    return use.value == address;
  });
  loans.erase(address);
  any_loan = !loans.empty();
  return in_use;
}

void note_use_of_loans(const Work& work) {
  if (any_loan.load(std::memory_order_relaxed)) {
    for_each_address(work, note_if_lent);
  }
}

}  // namespace gpufuzz::preload

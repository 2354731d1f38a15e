#include "backends/preload/library/between_tests.h"

#include "backends/preload/library/captures.h"
#include "backends/preload/library/contexts.h"
#include "backends/preload/library/launches.h"
#include "backends/preload/library/observing.h"
#include "backends/preload/library/state.h"
#include "backends/preload/library/streams.h"
#include "backends/preload/library/trace.h"

namespace gpufuzz::preload {

bool attach_late(const char* control, const char* checker, const char* sanitizer) {
  // What a process has allocated or loaded by then would be unknown to the cap and the checker.
  if (shared()[Counter::kLaunches] + shared()[Counter::kAllocations] > 0 || !attach_to(control)) {
    return false;
  }
  request_checker(checker, sanitizer);
  return true;
}

void settle() {
  // Waiting would invalidate a capture that a test has left open.
  for (Context context = nullptr;
       !any_capture() && (context = context_after(context)) != nullptr;) {
    const OwnCalls own_calls(context);
    const auto wait = [] { return driver.wait_for_context(); };
    synchronise_context(context, Call(wait));
  }
  observer().catch_up();
  const Lock lock;
  restart_numbering();
  forget_written_texts();
  renew_hold_budget();
}

}  // namespace gpufuzz::preload

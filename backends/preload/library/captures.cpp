#include "backends/preload/library/captures.h"

#include "backends/preload/library/state.h"
#include "backends/preload/library/streams.h"
#include "backends/preload/library/table.h"

namespace gpufuzz::preload {
namespace {

constinit Table<bool> capture_origins;
constinit std::atomic<bool> capturing{false};

}  // namespace

bool any_capture() { return capturing; }

bool is_captured(Stream stream) {
  int status = 0;
  return any_capture() && (driver.capture_status(stream, &status) != kSuccess || status != 0);
}

Result begin_capture(Stream stream, const Call& call) {
  {
    const Lock lock;
    capture_origins[stream_key(stream)] = true;
    capturing = true;
  }
  return end_capture(stream, call);
}

Result end_capture(Stream stream, const Call& call) {
  // Either call can fail and leave the stream in either state, so the driver is asked.
  const Result result = call();
  int status = 0;
  if (driver.capture_status(stream, &status) != kSuccess || status == 0) {
    forget_capture(stream);
  }
  return result;
}

void forget_capture(Stream stream) {
  const Lock lock;
  capture_origins.erase(stream_key(stream));
  capturing = !capture_origins.empty();
}

}  // namespace gpufuzz::preload

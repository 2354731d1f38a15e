#include "backends/preload/races/race_observer.h"

#include <chrono>
#include <cstdlib>

#include "backends/preload/races/guards.h"
#include "backends/preload/races/sites.h"

namespace gpufuzz::races {

Id this_thread() {
  static std::atomic<Id> threads{0};
  static thread_local const Id own = ++threads;
  return own;
}

StreamName name_of(Stream stream, const StreamFacts& facts) {
  using Kind = StreamName::Kind;
  const Kind kind = facts.blocking ? Kind::Blocking : Kind::NonBlocking;
  return {facts.key, id_of(facts.context),
          id_of(stream) == preload::kLegacyStream ? Kind::Legacy : kind};
}

Request step(Act act, std::string_view name, int64_t stream) {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return {.act = act,
          .name = name,
          .stream = stream,
          .nanoseconds = static_cast<uint64_t>(now.count())};
}

void RaceObserver::allocated(const char* call_name, preload::Address address, size_t bytes,
                             Stream stream) {
  change_owner(Act::Allocation, call_name, {address, address + bytes}, stream);
}

void RaceObserver::freeing(preload::Address address, size_t bytes, Stream stream) {
  change_owner(Act::Free, stream != nullptr ? "cuMemFreeAsync" : "cuMemFree",
               {address, address + bytes}, stream);
}

Result RaceObserver::allocate_pinned(const char* call_name, void** address, size_t bytes,
                                     const Call& call) {
  const Result result = call();
  if (result == preload::kSuccess && bytes != 0) {
    allocated(call_name, id_of(*address), bytes, nullptr);
    guards::add_block(id_of(current_context()), id_of(*address), bytes, true);
  }
  return result;
}

Result RaceObserver::register_pinned(const char* call_name, void* address, size_t bytes,
                                     unsigned flags, const Call& call) {
  const Result result = call();
  if (result == preload::kSuccess) {
    allocated(call_name, id_of(address), bytes, nullptr);
    if ((flags & preload::kRegisterReadOnly) == 0) {
      guards::add_block(id_of(current_context()), id_of(address), bytes, false);
    }
  }
  return result;
}

Result RaceObserver::free_pinned(void* address, const Call& call) {
  guards::remove_block(id_of(address));
  return await_context(current_context(), call);
}

void RaceObserver::catch_up() {
  judge_.finish();
  judge_.checker()->forget_history();
}

void RaceObserver::finish() {
  // A child of vfork shares this memory, and has none of the threads.
  if (getpid() == process_) {
    guards::stop();
    judge_.finish();
  }
}

void RaceObserver::forget(Context context) {
  judge_.forget(context);
  guards::forget_blocks_of(id_of(context));
  const auto succeed = [] { return preload::kSuccess; };
  await_context(context, Call(succeed));
}

void RaceObserver::add_host_access(uint64_t address, Use use) {
  Request request = access(Act::HostAccess, "the host", kNoStream);
  const auto checker = judge_.checker();
  checker->on_host(this_thread(), std::move(request), running_callback)
      ->footprint.add({address, address + 1}, use);
}

Context RaceObserver::current_context() const {
  Context context = nullptr;
  services_.driver->current_context(&context);
  return context;
}

Request RaceObserver::access(Act act, std::string_view name, int64_t stream) const {
  Request request = step(act, name, stream);
  request.site = current_site(services_.shared->run);
  return request;
}

void RaceObserver::change_owner(Act act, const char* call_name, Range block, Stream stream) {
  const StreamFacts facts = stream != nullptr ? services_.facts_of(stream) : StreamFacts();
  if (facts.captured) {
    return;
  }
  Request request = access(act, call_name, facts.number);
  const auto checker = judge_.checker();
  Task& task = *(stream != nullptr
                     ? checker->queue(this_thread(), name_of(stream, facts), std::move(request))
                     : checker->on_host(this_thread(), std::move(request)));
  task.fresh = act == Act::Allocation ? block : Range();
  if (stream != nullptr || act == Act::Free) {
    task.footprint.add(block, Use::Write);
  }
}

extern "C" [[gnu::visibility("default")]] preload::Observer* gpufuzz_make_race_checker(
    const preload::Services* services, const char* sanitizer) {
  static auto* const observer = new RaceObserver(*services);
  if (!attach_sanitizer(*services, sanitizer,
                        [](std::string_view kernel) { observer->add_stray(kernel); })) {
    return nullptr;
  }
  guards::start([](uint64_t address, Use use) { observer->add_host_access(address, use); });
  std::atexit([] { observer->finish(); });
  return observer;
}

}  // namespace gpufuzz::races

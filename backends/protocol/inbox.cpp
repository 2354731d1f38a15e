#include "backends/protocol/inbox.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "program/case_limits.h"

namespace gpufuzz {
namespace {

Received receive_request(Channel& channel) {
  // The inputs of the largest case that the limits allow.
  Frame frame = channel.receive(limits::kCaseElements * sizeof(double));
  return {decode_request(frame.message), std::move(frame.payload)};
}

}  // namespace

/// The harness bounds its length, by the cases that it keeps in flight.
struct Inbox::Queue {
  void fill(Channel& channel) {
    try {
      while (true) {
        Received received = receive_request(channel);
        const std::lock_guard lock(mutex);
        waiting.push_back(std::move(received));
        announce();
      }
    } catch (...) {
      const std::lock_guard lock(mutex);
      error = std::current_exception();
      announce();
    }
  }

  void announce() {
    has_news = true;
    changed.notify_one();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<bool> has_news{false};
  std::deque<Received> waiting;
  std::exception_ptr error;
};

Inbox::Inbox(std::shared_ptr<Channel> channel, bool ahead) : channel_(std::move(channel)) {
  if (ahead) {
    queue_ = std::make_shared<Queue>();
    std::thread([queue = queue_, reader = channel_] { queue->fill(*reader); }).detach();
  }
}

Received Inbox::next() {
  if (!queue_) {
    return receive_request(*channel_);
  }
  for (const auto end = Clock::now() + channel_->spin(); !queue_->has_news && Clock::now() < end;) {
  }
  std::unique_lock lock(queue_->mutex);
  queue_->changed.wait(lock, [&] { return queue_->has_news.load(); });
  if (queue_->waiting.empty()) {
    std::rethrow_exception(queue_->error);
  }
  Received received = std::move(queue_->waiting.front());
  queue_->waiting.pop_front();
  queue_->has_news = !queue_->waiting.empty() || queue_->error;
  return received;
}

}  // namespace gpufuzz

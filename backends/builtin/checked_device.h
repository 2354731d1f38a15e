#pragma once

#include "backends/builtin/device.h"
#include "backends/races/checker.h"

namespace gpufuzz::builtin {

/// Checks the work of a simulated device for races, with the core of the checker for real GPUs. A
/// kernel is taken to read all of its operands, and to write all of its result.
class CheckedDevice final : public Device {
 public:
  explicit CheckedDevice(std::unique_ptr<Device> inner) : inner_(std::move(inner)) {}

  void describe(Capabilities& declared) const override;
  std::shared_ptr<uint8_t> reserve(Space space, uint64_t bytes) override;
  void launch(int stream, const Kernel& kernel, const Extents& extents) override;
  void copy(int stream, void* to, const void* from, uint64_t bytes) override;
  void set(int stream, void* to, uint8_t byte, uint64_t bytes) override;
  void stage(void* to, const void* from, uint64_t bytes) override;
  Event record(int stream) override;
  void wait(int stream, Event event) override;
  bool done(Event event) override;
  void await(Event event) override;
  void finish() override;
  void stall(const Stall& stall) override { inner_->stall(stall); }
  uint64_t end_run() override { return inner_->end_run(); }
  std::vector<races::Race> take_races() override;

 private:
  struct Run {
    races::Checker checker;
    races::Shadow shadow;
    std::vector<races::Race> found;
    std::array<int64_t, kStreamCount> launches{};
  };

  races::Footprint& queue(int stream, races::Act act, std::string_view name);
  void see(Event event);
  void check();
  bool is_on_device(const void* address) const;

  std::unique_ptr<Device> inner_;
  /// By their first bytes. One that has been given back stays until its place is reused.
  std::map<uint64_t, std::pair<uint64_t, Space>> reserved_;
  Run run_;
};

}  // namespace gpufuzz::builtin

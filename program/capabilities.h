#pragma once

#include <array>
#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "program/case.h"

namespace gpufuzz {

/// How far a backend's floating point may stray. The oracle takes no other tolerance.
struct Accuracy {
  /// Errors in units in the last place. An op that is not listed is correctly rounded, unless it
  /// is transcendental: those get kUsualUlps.
  std::map<Op, double> ulps;
  bool flush_to_zero = false;  ///< It may treat subnormal numbers as zero.
  bool fast_math = false;      ///< It may use the hardware's approximations, and ignore NaN.
  bool reassociates = false;   ///< It may regroup sums across statements.
  Ops wide_sums;               ///< On a half type, these add up in f32 and round only the total.
  double steps = 1;  ///< The roundings in each product, quotient and difference; see Interpreter.
  /// An error on top of the ULPs that does not shrink with the result, as that of a tanh which is
  /// computed as 2 sigmoid(2x) - 1.
  std::map<std::pair<Op, DType>, double> absolute;
  bool finite_math = false;       ///< It may ignore NaN and the infinities, as fast_math does too.
  bool rounded_products = false;  ///< In wide sums, each product may be rounded to the half type.

  /// CUDA and glibc both promise 2 ULPs of the rounded result, so 2.5 of the true one.
  static constexpr double kUsualUlps = 3;

  bool ignores_nonfinite() const { return fast_math || finite_math; }
  double ulps_of(Op op) const;
  double absolute_of(Op op, DType dtype) const;
  bool operator==(const Accuracy&) const = default;
};

/// That of builtin, whose atomic additions flush subnormal numbers on a GPU.
inline Accuracy default_accuracy() { return {.flush_to_zero = true}; }

/// What a runtime promises to do when device memory runs out.
enum class Contract : uint8_t { FailsCleanly, Collects, Evicts };
template <>
struct Spelling<Contract> {
  static constexpr std::string_view kWhat = "memory contract";
  static constexpr auto kNames = spelled("fails-cleanly", "collects", "evicts");
};

struct MemoryModel {
  Contract contract = Contract::FailsCleanly;
  uint64_t overhead = 0;  ///< What it may need besides its arrays.
  uint64_t granule = 1;   ///< Arrays are rounded up to a multiple of this.
  bool lingers = false;   ///< It does not promise when the memory of a dead array is free again.
  /// The work arrays that an op with via= may make, each with an index for every element.
  uint64_t call_arrays = 0;
};

/// The most programs that a user or a worker may ask for in one case.
constexpr uint64_t kMostPacked = 16;

/// What a worker declares when it starts.
struct Capabilities {
  std::string name;
  std::map<std::string, std::string> versions;
  DTypes dtypes;
  std::array<DTypes, kEnumCapacity<Op>> ops{};  ///< By subject; see subject_of().
  bool loops = false;
  bool measures = false;  ///< It answers `measure`.
  /// Statements only build a term, which the runtime launches whole, in an order of its own. So a
  /// stall or a collection counts launches from the program's start, and there are no handles.
  bool lazy = false;
  /// Each op reads the very arrays that an output of its operands would show.
  bool op_by_op = false;
  int streams = 1;
  Hints hints;
  /// The calls that `via=` can name besides the usual one, by call_group_of().
  std::map<std::string, Names> calls;
  StressModes stress;
  StressModes driver_stress;  ///< The part of `stress` that the preloaded library applies.
  Accuracy accuracy;
  MemoryModel memory;
  std::vector<std::string> faults;  ///< Those that it can switch on.
  std::string careless;             ///< The duty that --careless drops, if it has one.

  /// On a GPU, its free memory and what one worker takes of it; otherwise 0.
  uint64_t free_memory = 0;
  uint64_t footprint = 0;
  /// Processes take turns on a GPU, so past this many workers they only wait for each other.
  uint64_t gpu_jobs = 4;
  bool shared_memory = false;  ///< Arrays may travel through it.
  bool checks_races = false;   ///< It simulates its device, and reports the races there itself.
  bool exports = false;        ///< Its command writes Python scripts when it is given --export.
  size_t in_flight = 1;        ///< How many cases it may be sent before it has answered one.
  /// Where compiling costs far more than running: how often a campaign runs each program, with
  /// fresh data and stress.
  uint64_t rounds = 1;
  /// Where each compilation has a fixed cost: up to this many value statements of independent
  /// programs are packed into one case.
  int64_t pack = 0;
  /// Where each wait for the device has a fixed cost, because processes take turns on a GPU: up to
  /// this many independent programs run side by side in one case, and share its stalls and waits.
  int64_t interleave = 1;
  uint64_t huge_bytes = 0;    ///< What the huge arrays of a case may add up to.
  bool keeps_memory = false;  ///< Its pool never shrinks, so a huge case needs a fresh worker.
  Duration prepare_deadline = std::chrono::seconds(60);
  Duration run_deadline = std::chrono::seconds(30);
  /// A search suspects a hang once the worker has slept this long, without waiting out the rest.
  Duration idle_deadline = std::chrono::hours(24);

  /// Whether it hands its runtime many ops at once, which the runtime fuses and compiles.
  bool compiles() const { return pack > 0 || lazy; }
  bool has(Op op, DType subject) const { return ops[static_cast<size_t>(op)].has(subject); }
  DTypes& dtypes_of(Op op) { return ops[static_cast<size_t>(op)]; }
};

/// Every op, type, hint and stress mode of the case format.
Capabilities every_capability();

/// The same with only the ops, types and hints that a runtime of plain kernels is expected to have.
Capabilities basic_capabilities();

/// The validated program with the bodies of the composites that the backend lacks in their place.
Program open_missing(Program program, const Capabilities& backend);

/// About as many launches and copies as a lazy backend makes for the block, with loops cut short.
int64_t likely_launches(const Block& block);

/// The first op, type or loop of a validated program that the backend lacks, in words. It needs
/// either a composite or what that one's body has.
std::optional<std::string> first_unsupported(const Program& program, const Capabilities& backend);

/// The program without the stress, streams, hints and calls that the backend lacks.
Program fit_stress(Program program, const Capabilities& backend);

}  // namespace gpufuzz

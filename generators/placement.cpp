#include "generators/placement.h"

#include <algorithm>
#include <unordered_map>

#include "generators/gradients.h"

namespace gpufuzz {

int draw_stream_count(const Capabilities& backend, Random& random) {
  return std::min(backend.streams, random.pick(std::array{1, 2, 2, 3, 4}));
}

void place_statements(Program& program, int streams, Hints offered, Random& random) {
  Hints hints;
  for (const Hint hint : offered.values()) {
    if (random.chance(0.2)) {
      hints.insert(hint);
    }
  }
  // Chains that stay on one stream make independent branches; the others need waits.
  const double loyalty = random.pick(std::array{0.0, 0.6, 0.95});
  std::unordered_map<Name, int> stream_of;
  for_each_statement(program.statements, [&](Statement& statement) {
    Placement* placement = placement_of(statement);
    if (placement == nullptr) {
      return;
    }
    const Names read = names_read(statement);
    const bool follows = !read.empty() && stream_of.contains(read[0]) && random.chance(loyalty);
    placement->stream = follows ? stream_of[read[0]] : static_cast<int>(random.below(streams));
    stream_of[values_defined(statement)[0].name] = placement->stream;
    const Hints fitting = hints & (statement.is<Input>() ? kInputHints : kOpHints);
    if (!fitting.empty() && random.chance(0.6)) {
      placement->hints.insert(random.pick(fitting.values()));
    }
  });
}

void choose_calls(Program& program, const Capabilities& backend, int streams, CallsOf which,
                  Random& random) {
  if (backend.calls.empty()) {
    return;
  }
  std::map<std::string, std::string> chosen;
  for (const auto& [group, calls] : backend.calls) {
    chosen[group] = calls.empty() || random.chance(0.4) ? "" : random.pick(calls);
  }
  // Some calls for a transfer make the host wait. That ends the stalls of all interleaved programs
  // and costs a turn on the GPU, so together they get as many such calls as two programs would.
  const auto programs = backend.interleave > 1
                            ? std::ranges::count_if(program.statements, &Statement::is<Output>)
                            : 1;
  const double of_transfers = 2 / static_cast<double>(std::max<int64_t>(programs, 2));
  // Only the usual call for a gradient follows the streams of the forward pass.
  const double of_gradients = streams > 1 ? 0.25 : 1;
  for_each_statement(program.statements, [&](Statement& statement) {
    const auto* compute = statement.as<Compute>();
    // Another call may build an index for each element, for which a huge array leaves no room.
    if (compute != nullptr && (which == CallsOf::Transfers || is_huge(compute->type))) {
      return;
    }
    const double of_ops = is_gradient(statement) ? of_gradients : 1;
    const double share = 0.8 * (compute != nullptr ? of_ops : of_transfers);
    if (std::string* via = via_of(statement); via != nullptr && random.chance(share)) {
      *via = chosen[call_group_of(statement)];
    }
  });
}

}  // namespace gpufuzz

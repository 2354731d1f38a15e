#include "generators/passes/boosts.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

#include "program/emitter.h"

namespace gpufuzz {
namespace {

/// Outlasts a collection in any runtime that we know. It costs little, since a stall ends when the
/// host waits for it.
constexpr Duration kLongStall = std::chrono::milliseconds(100);

/// The launches of one statement that are searched, and the statements of one program.
constexpr int64_t kLaunchesSearched = 6;
constexpr size_t kPlacesSearched = 64;
/// On a lazy backend, after each edit.
constexpr size_t kLazyLaunchesSearched = 12;

void collect_after_drops(Block& block) {
  Block extended;
  for (size_t i = 0; i < block.size(); ++i) {
    if (auto* loop = block[i].as<Loop>()) {
      collect_after_drops(loop->body);
    }
    extended.push_back(std::move(block[i]));
    const bool more =
        i + 1 < block.size() && (block[i + 1].is<Drop>() || block[i + 1].is<Collect>());
    if (extended.back().is<Drop>() && !more) {
      extended.push_back({Collect{}});
    }
  }
  block = std::move(extended);
}

/// After each collection, writes an array as large as each that was dropped, on the last stream.
void write_over_dropped(Block& block, const Capabilities& backend) {
  Emitter out(block);
  out.prefix = "w";
  out.block.clear();
  Names dropped;
  for (Statement& statement : block) {
    out.block.push_back(std::move(statement));
    if (const auto* drop = out.block.back().as<Drop>()) {
      dropped.push_back(drop->name);
    }
    for (const Name& name : out.block.back().is<Collect>() ? std::exchange(dropped, {}) : Names()) {
      if (const Type type = out.type_of(name);
          backend.has(Op::Fill, type.dtype) && !is_huge(type)) {
        out.overwriter(type);
        placement_of(out.block.back())->stream = backend.streams - 1;
      }
    }
  }
  block = std::move(out.block);
}

/// The program with `added` in place of all statements of its form, just before its first output.
template <class Form>
Program with_only(Program program, Form added) {
  Block& block = program.statements;
  erase_statements(block, &Statement::is<Form>);
  block.insert(std::ranges::find_if(block, &Statement::is<Output>), {added});
  return program;
}

/// Each has a single stall, at one of at most `most` launches of a lazy backend: first those just
/// before the program's own, since deletions move the target that way, and then all over.
std::vector<Program> single_stalls(const Program& program, size_t most) {
  const int64_t count = likely_launches(program.statements) + 1;
  std::vector<int64_t> launches;
  const auto add = [&](int64_t launch) {
    if (launch >= 0 && launch < count && launches.size() < most &&
        std::ranges::count(launches, launch) == 0) {
      launches.push_back(launch);
    }
  };
  for (const int64_t shift : {0, -1, -2, 1, -3}) {
    for_each<Stall>(program.statements, [&](const Stall& stall) { add(stall.launch + shift); });
  }
  for (auto stride = static_cast<int64_t>(std::bit_floor<uint64_t>(count)); stride > 0;
       stride /= 2) {
    for (int64_t launch = stride - 1; launch < count; launch += stride) {
      add(launch);
    }
  }
  std::vector<Program> aimed;
  for (const int64_t launch : launches) {
    if (Program moved = with_only(program, Stall{kLongStall, launch}); moved != program) {
      aimed.push_back(std::move(moved));
    }
  }
  return aimed;
}

/// Collections after every launch, and nothing else that makes the collector run.
Program collecting_throughout(Program program) {
  program.settings.nursery = program.settings.cap = std::nullopt;
  return with_only(std::move(program), Collect{});
}

}  // namespace

void make_stalls_long(Block& block) {
  for_each<Stall>(block, [](Stall& stall) { stall.length = std::max(stall.length, kLongStall); });
}

std::vector<Program> plain_boosts(const Program& program, const Capabilities& backend) {
  Program boosted = program;
  make_stalls_long(boosted.statements);
  std::vector<Program> boosts{boosted};
  if (backend.lazy) {
    if (backend.stress.has(Stress::EarlyRelease) && backend.stress.has(Stress::Stall)) {
      boosts = single_stalls(collecting_throughout(boosted), kLazyLaunchesSearched);
      boosts.push_back(with_only(boosted, Collect{}));
      boosts.push_back(boosted);
    }
    std::erase(boosts, program);
    return boosts;
  }
  collect_after_drops(boosted.statements);
  boosts.push_back(boosted);
  if (backend.stress.has(Stress::Poison) && !boosted.settings.poison) {
    boosted.settings.poison = Marker::Finite;
    boosts.push_back(boosted);
  }
  if (backend.pack == 0) {
    write_over_dropped(boosted.statements, backend);
    boosts.push_back(boosted);
  }
  std::erase(boosts, program);
  boosts.erase(std::unique(boosts.begin(), boosts.end()), boosts.end());
  std::ranges::reverse(boosts);
  return boosts;
}

std::vector<Program> aimed_stalls(const Program& program, const Capabilities& backend) {
  if (backend.lazy && backend.stress.has(Stress::Stall)) {
    return single_stalls(program, kPlacesSearched);
  }
  std::vector<Program> aimed;
  const Block& block = program.statements;
  // An output is a place too: its copy can lose a race as a kernel can.
  const size_t stride = std::ranges::count_if(block, std::not_fn(is_stress)) / kPlacesSearched + 1;
  size_t place = 0;
  for (size_t i = 0; i < block.size() && backend.stress.has(Stress::Stall); ++i) {
    for (int64_t launch = 0; block[i].is<Stall>() && launch < kLaunchesSearched; ++launch) {
      aimed.emplace_back(program).statements[i].as<Stall>()->launch = launch;
    }
    if (!is_stress(block[i]) && place++ % stride == 0) {
      Block& changed = aimed.emplace_back(program).statements;
      changed.insert(changed.begin() + i, {Stall{kLongStall}});
    }
  }
  std::erase(aimed, program);
  return aimed;
}

std::vector<Program> moved_stalls(const Program& program, const Capabilities& backend) {
  if (backend.lazy) {
    return has_stall(program) ? single_stalls(program, kLazyLaunchesSearched)
                              : std::vector<Program>();
  }
  std::vector<Program> shifted;
  Program next = program;
  for (int64_t step = 0; step < kLaunchesSearched; ++step) {
    bool moved = false;
    for_each<Stall>(next.statements, [&](Stall& stall) {
      moved |= stall.launch > 0;
      stall.launch -= stall.launch > 0 ? 1 : 0;
    });
    if (moved) {
      shifted.push_back(next);
    }
  }
  return shifted;
}

}  // namespace gpufuzz

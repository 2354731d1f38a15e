#include "harness/triage/known/sites.h"

#include <algorithm>
#include <unordered_map>

namespace gpufuzz {
namespace {

/// What the walk knows about a name. A loop's values can come from several streams.
struct Origin {
  Type type;
  uint32_t streams = 0;
};

class SiteWalk {
 public:
  void walk(const Block& block) {
    for (const Statement& statement : block) {
      if (const auto* loop = statement.as<Loop>()) {
        sites.push_back({&statement, loop->carried.front().result});
        walk_loop(*loop);
      } else if (statement.is<Output>()) {
        sites.push_back({&statement, "output " + std::to_string(outputs_++)});
      } else if (const auto* input = statement.as<Input>()) {
        origins_[input->name] = {input->type, 1U << input->placement.stream};
        sites.push_back({&statement, input->name, {input->type}});
      } else if (const auto* compute = statement.as<Compute>()) {
        Site& site = sites.emplace_back(Site{&statement, compute->name, {compute->type}});
        const uint32_t own = 1U << compute->placement.stream;
        for (const Name& operand : compute->operands) {
          const Origin& origin = origins_.at(operand);
          site.arrays.push_back(origin.type);
          site.crosses_streams |= origin.streams != own;
        }
        origins_[compute->name] = {compute->type, own};
      }
    }
  }

  std::vector<Site> sites;

 private:
  void walk_loop(const Loop& loop) {
    for (const Carried& carried : loop.carried) {
      origins_[carried.parameter] = origins_.at(carried.initial);
    }
    // Values go round from one carried name to the next, so this walks until nothing is added.
    const size_t before = sites.size();
    for (bool grew = true; grew;) {
      sites.resize(before);
      walk(loop.body);
      grew = false;
      for (const Carried& carried : loop.carried) {
        const uint32_t yielded = origins_.at(carried.next).streams;
        uint32_t& streams = origins_.at(carried.parameter).streams;
        grew |= (yielded & ~streams) != 0;
        streams |= yielded;
      }
    }
    for (const Carried& carried : loop.carried) {
      origins_[carried.result] = origins_.at(carried.parameter);
    }
  }

  std::unordered_map<Name, Origin> origins_;
  int outputs_ = 0;
};

std::string yes_or_no(bool holds) { return holds ? "yes" : "no"; }

std::string op_of(const Site& site) {
  return site.statement->is<Loop>() ? "loop" : call_group_of(*site.statement);
}

std::string call_of(const Site& site) {
  const Placement* placement = placement_of(*site.statement);
  const auto* output = site.statement->as<Output>();
  const std::string via = placement != nullptr ? placement->via
                          : output != nullptr  ? output->via
                                               : "";
  return via.empty() ? "usual" : via;
}

std::string type_of(const Site& site) {
  if (site.arrays.empty()) {
    return "";
  }
  return name_of(site.op() != nullptr ? site.op()->subject : site.arrays[0].dtype);
}

/// A reduction over nothing still has to write its result, so it is a code path of its own.
std::string emptiness_of(const Site& site) {
  const bool touches =
      std::ranges::any_of(site.arrays, [](const Type& type) { return type.elements() == 0; });
  const bool reduces =
      site.op() != nullptr && (site.op()->op == Op::Fold || site.op()->op == Op::Matmul);
  return touches && reduces && site.op()->type.elements() > 0 ? "reduction" : yes_or_no(touches);
}

/// Null unless the site is an op with attributes of that group.
const Attributes* attributes_with(const Site& site, Key key) {
  const Compute* op = site.op();
  return op != nullptr && signature_of(op->op).keys.has(key) ? &op->attributes : nullptr;
}

template <class Enum>
Aspect named_attribute(const char* name, Key key, Enum Attributes::*field) {
  return {name, [key, field](const Site& site) {
            const Attributes* attributes = attributes_with(site, key);
            return attributes != nullptr ? name_of(attributes->*field) : "";
          }};
}

/// Only whether the number has its plainest value tells code paths apart.
Aspect counted_attribute(const char* name, Key key, int64_t Attributes::*field) {
  return {name, [key, field](const Site& site) -> std::string {
            const Attributes* attributes = attributes_with(site, key);
            if (attributes == nullptr) {
              return "";
            }
            const int64_t plainest = Attributes().*field;
            return attributes->*field == plainest ? std::to_string(plainest) : "other";
          }};
}

/// The greatest over the arrays that the site reads and writes.
Aspect of_arrays(const char* name, int64_t (Type::*measure)() const) {
  return {name, nullptr, [measure](const Site& site) {
            int64_t greatest = -1;
            for (const Type& type : site.arrays) {
              greatest = std::max(greatest, (type.*measure)());
            }
            return greatest;
          }};
}

/// A very short axis is a code path of its own in many runtimes, and all longer ones count alike.
int64_t shortest_axis_of(const Site& site) {
  constexpr int64_t kLong = 4;
  std::optional<int64_t> shortest;
  for (const Type& type : site.arrays) {
    for (const int64_t extent : type.shape) {
      shortest = std::min(shortest.value_or(kLong), extent);
    }
  }
  return shortest.value_or(-1);
}

std::vector<Aspect> list_aspects() {
  std::vector<Aspect> all{{"op", op_of}, {"via", call_of}};
  for (const Hint hint : all_of<Hint>()) {
    all.push_back({name_of(hint), [hint](const Site& site) {
                     const Placement* placement = placement_of(*site.statement);
                     return yes_or_no(placement != nullptr && placement->hints.has(hint));
                   }});
  }
  const Aspect rank = of_arrays("rank", &Type::rank);
  const auto axis = [](const Site& site) {
    const Attributes* attributes = attributes_with(site, Key::Axis);
    return attributes != nullptr ? attributes->axis : -1;
  };
  const auto is_last_axis = [=](const Site& site) {
    return axis(site) < 0 ? "" : yes_or_no(axis(site) + 1 == rank.number(site));
  };
  all.insert(all.end(),
             {{"cross-stream", [](const Site& site) { return yes_or_no(site.crosses_streams); }},
              {"empty", emptiness_of},
              {"type", type_of},
              named_attribute("to", Key::To, &Attributes::dtype),
              named_attribute("with", Key::With, &Attributes::with),
              named_attribute("edge", Key::Weights, &Attributes::edge),
              counted_attribute("start", Key::Start, &Attributes::start),
              counted_attribute("step", Key::Start, &Attributes::step),
              counted_attribute("before", Key::Padding, &Attributes::before),
              counted_attribute("after", Key::Padding, &Attributes::after),
              rank,
              {"axis", nullptr, axis},
              {"last-axis", is_last_axis},
              of_arrays("size", &Type::elements),
              {"shortest-axis", nullptr, shortest_axis_of}});
  return all;
}

}  // namespace

std::vector<Site> sites_of(const Program& program) {
  SiteWalk walk;
  walk.walk(program.statements);
  return std::move(walk.sites);
}

std::span<const Aspect> aspects() {
  static const std::vector<Aspect> all = list_aspects();
  return all;
}

const Aspect& aspect_named(std::string_view name) {
  const auto found = std::ranges::find(aspects(), name, &Aspect::name);
  return found != aspects().end()
             ? *found
             : throw InputError("a statement has no aspect " + in_quotes(name));
}

}  // namespace gpufuzz

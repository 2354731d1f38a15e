#include "harness/triage/known/variants.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "generators/passes/passes.h"
#include "program/edit.h"

namespace gpufuzz::variants {
namespace {

/// A copy of the program, with `change` applied to the statement of the site.
Program changed_at(const Program& program, const Site& site,
                   const std::function<void(Statement&)>& change) {
  size_t place = 0;
  size_t seen = 0;
  for_each_statement(program.statements, [&](const Statement& statement) {
    place = &statement == site.statement ? seen : place;
    ++seen;
  });
  Program copy = program;
  seen = 0;
  for_each_statement(copy.statements, [&](Statement& statement) {
    if (seen++ == place) {
      change(statement);
    }
  });
  return copy;
}

/// Attributes with which `op` applies to an operand of that type, and does something to it.
Attributes attributes_for(Op op, const Compute& replaced, const Type& operand) {
  Attributes given;
  const auto keys = signature_of(op).keys;
  const int64_t last = std::max<int64_t>(operand.rank() - 1, 0);
  given.axis = keys.has(Key::Axis) ? std::min(replaced.attributes.axis, last) : 0;
  given.with = keys.has(Key::With) ? replaced.attributes.with : given.with;
  if (op == Op::Transpose || op == Op::Broadcast) {
    given.axes.resize(operand.shape.size());
    std::iota(given.axes.begin(), given.axes.end(), op == Op::Broadcast ? 1 : 0);
  }
  if (op == Op::Transpose) {
    std::ranges::reverse(given.axes);
  } else if (op == Op::Broadcast) {
    given.shape = operand.shape;
    given.shape.insert(given.shape.begin(), 2);
  } else if (op == Op::Slice && operand.rank() > 0) {
    given.axis = last;
    given.stop = operand.shape.back();
    given.step = 2;
  } else if (op == Op::Reshape) {
    given.shape = replaced.type.shape;
  } else if (op == Op::Iota) {
    given = {.dtype = replaced.type.dtype, .shape = replaced.type.shape, .axis = last};
  } else if (op == Op::Pad) {
    given.after = 1;
  }
  return given;
}

/// With `keeps_type`, the op reads a new input of the type of the site's result.
Program with_op(const Program& program, const Site& site, Op op, bool keeps_type) {
  const Compute& old = *site.op();
  const size_t first = old.op == Op::Select ? 1 : 0;  // The condition of a select is no data.
  const bool reads_anew = keeps_type || old.operands.empty();
  const Type& type = site.arrays[reads_anew ? 0 : first + 1];
  NameSource names(program.statements);
  Block inputs;
  const auto add_input = [&](const Type& of, Data data) {
    inputs.push_back({Input{names.fresh("x"), of, {std::move(data)}, {old.placement.stream}}});
    return inputs.back().as<Input>()->name;
  };
  Names operands(signature_of(op).arity,
                 reads_anew ? add_input(type, default_data(type.dtype, distinct_seed(9)))
                            : old.operands[first]);
  const Attributes attributes = attributes_for(op, old, type);
  if ((op == Op::FoldSegments || op == Op::ScanSegments) && type.rank() > 0) {
    const Number one{.integer = 1};
    operands[1] = add_input({DType::I32, {type.shape[attributes.axis]}}, Seeded{1, one, one});
  } else if (operands.size() == 2 && !reads_anew && old.operands.size() > first + 1 &&
             site.arrays[first + 2] == type) {
    operands[1] = old.operands[first + 1];
  }
  Program variant = changed_at(program, site, [&](Statement& statement) {
    statement.body =
        Compute{old.name, op, operands, attributes, {old.placement.stream, old.placement.hints}};
  });
  variant.statements.insert(variant.statements.begin(), inputs.begin(), inputs.end());
  return variant;
}

Programs forms_with_op(const Program& program, const Site& site, Op op) {
  if (op == site.op()->op) {
    return {};
  }
  Programs forms{with_op(program, site, op, false)};
  if (site.arrays.size() > 1 && site.arrays[1] != site.op()->type) {
    forms.push_back(with_op(program, site, op, true));
  }
  return forms;
}

Programs with_each_op(const Program& program, const Site& site, const std::vector<Op>& ops) {
  Programs programs;
  for (const Op op : ops) {
    std::ranges::move(forms_with_op(program, site, op), std::back_inserter(programs));
  }
  return programs;
}

/// The values from which `name` is computed, and `name` itself.
std::set<Name> sources_of(const Program& program, const Name& name) {
  std::set<Name> sources{name};
  for (size_t before = 0; std::exchange(before, sources.size()) < sources.size();) {
    for_each_statement(program.statements, [&](const Statement& statement) {
      if (std::ranges::any_of(values_defined(statement),
                              [&](const Value& value) { return sources.contains(value.name); })) {
        const Names read = names_read(statement);
        sources.insert(read.begin(), read.end());
      }
    });
  }
  return sources;
}

/// The values that say where to read or write, and all that they are computed from.
std::set<Name> indices_in(const Program& program) {
  std::set<Name> indices;
  for_each<Compute>(program.statements, [&](const Compute& compute) {
    if (const Indices which = signature_of(compute.op).indices; which != Indices::None) {
      indices.merge(sources_of(program, compute.operands[which == Indices::Third ? 2 : 1]));
    }
  });
  return indices;
}

/// Applies `change` to the shape of each array of data that the text spells out, and `move` to
/// each axis.
Program reshaped(Program program, const std::function<void(Shape&)>& change, int64_t move) {
  const std::set<Name> indices = indices_in(program);
  for_each<Input>(program.statements, [&](Input& input) {
    if (!indices.contains(input.name)) {
      change(input.type.shape);
    }
  });
  for_each<Compute>(program.statements, [&](Compute& compute) {
    const OpSignature& signature = signature_of(compute.op);
    if ((signature.arity == 0 || compute.op == Op::Reshape) && !indices.contains(compute.name)) {
      change(compute.attributes.shape);
    }
    if (signature.keys.has(Key::Axis)) {
      compute.attributes.axis = std::max<int64_t>(compute.attributes.axis + move, 0);
    }
  });
  // This gives literal data the new number of elements.
  resize_extents(program.statements, std::identity());
  return program;
}

}  // namespace

std::vector<Programs> unlike_ops(const Program& program, const Site& site) {
  const Compute& own = *site.op();
  const Op arithmetic = own.op == Op::Add ? Op::Mul : Op::Add;
  std::vector<Programs> forms;
  for (const Op op : {own.subject == DType::Bool ? Op::Or : arithmetic,
                      kSigned.has(own.subject) ? Op::Neg : Op::Not, Op::Scan, Op::Reshape}) {
    forms.push_back(forms_with_op(program, site, op));
  }
  return forms;
}

Programs kindred_ops(const Program& program, const Site& site) {
  const Op own = site.op()->op;
  // A runtime can do these by changing strides, or nearly so.
  const Ops layout = core_ops(Form::View) | Ops{Op::Iota, Op::Alias, Op::Pad};
  for (const Ops family : {layout, core_ops(Form::Line)}) {
    if (family.has(own)) {
      return with_each_op(program, site, family.values());
    }
  }
  std::vector<Op> ops = core_ops(Form::Elementwise).values();
  std::erase_if(ops, [&](Op op) {
    return !is_elementwise(own) || op == Op::Cast || op == Op::Select ||
           signature_of(op).arity != signature_of(own).arity;
  });
  return with_each_op(program, site, ops);
}

Programs usual_placements(const Program& program, const Site& site) {
  Programs programs;
  const Placement* placement = placement_of(*site.statement);
  for (const Hint hint : placement != nullptr ? placement->hints.values() : std::vector<Hint>()) {
    programs.push_back(
        changed_at(program, site, [&](Statement& it) { placement_of(it)->hints.erase(hint); }));
  }
  if (aspect_named("via").word(site) != "usual") {
    programs.push_back(changed_at(program, site, [](Statement& it) { via_of(it)->clear(); }));
  }
  if (site.crosses_streams) {
    // The op may have to differ from some third statement's stream, so every stream is tried.
    std::set<int> streams;
    const std::set<Name> sources = sources_of(program, site.key);
    const auto for_sources = [&](auto& block, auto visit) {
      for_each_statement(block, [&](auto& statement) {
        if (auto* it = placement_of(statement);
            it && sources.contains(values_defined(statement)[0].name)) {
          visit(*it);
        }
      });
    };
    for_sources(program.statements, [&](const Placement& it) { streams.insert(it.stream); });
    for (const int stream : streams) {
      for_sources(programs.emplace_back(program).statements,
                  [&](Placement& it) { it.stream = stream; });
    }
  }
  return programs;
}

Programs further_hints(const Program& program, const Site& site, const Capabilities& backend) {
  Programs programs;
  const Hints fitting = backend.hints & (site.op() != nullptr ? kOpHints : kInputHints);
  for (const Hint hint : (fitting - placement_of(*site.statement)->hints).values()) {
    programs.push_back(
        changed_at(program, site, [&](Statement& it) { placement_of(it)->hints.insert(hint); }));
  }
  return programs;
}

Programs other_attributes(const Program& program, const Site& site) {
  if (site.op() == nullptr) {
    return {};
  }
  const Op op = site.op()->op;
  Attributes current = site.op()->attributes;
  Programs programs;
  // Sets one field of `current` to each value in turn, and then back.
  const auto vary = [&]<class Field>(Field& field, const std::vector<Field>& values) {
    const Field own = field;
    for (const Field& value : values) {
      if ((field = value) != own) {
        programs.push_back(changed_at(
            program, site, [&](Statement& it) { it.as<Compute>()->attributes = current; }));
      }
    }
    field = own;
  };
  visit_attributes(op, current, [&]<class Field>(std::string_view key, Field& field) {
    if constexpr (std::is_enum_v<Field>) {
      vary(field, all_of<Field>());
    } else if constexpr (std::is_same_v<Field, int64_t>) {
      if (key != "stop" && key != "size") {
        vary(field, {0, 1, 2});
      }
    }
  });
  return programs;
}

Programs other_types(const Program& program, const Site& site) {
  const DType own = site.op() != nullptr ? site.op()->subject : site.arrays[0].dtype;
  const std::set<Name> indices = indices_in(program);
  Programs programs;
  for (const DType dtype : (kEveryDType - DTypes{own}).values()) {
    change_type(programs.emplace_back(program).statements, own, dtype, indices);
  }
  return programs;
}

Programs other_ranks(const Program& program) {
  // The elements stay as many, so that the size cannot be what decides.
  const auto fold_away = [](Shape& shape, bool front) {
    if (shape.size() > 1) {
      const auto gone = front ? shape.begin() : shape.end() - 1;
      gone[front ? 1 : -1] *= *gone;
      shape.erase(gone);
    } else if (shape == Shape{1}) {
      shape.clear();
    }
  };
  Programs programs{reshaped(
                        program, [](Shape& shape) { shape.insert(shape.begin(), 1); }, 1),
                    reshaped(
                        program, [](Shape& shape) { shape.push_back(1); }, 0),
                    reshaped(
                        program, [&](Shape& shape) { fold_away(shape, true); }, -1),
                    reshaped(
                        program, [&](Shape& shape) { fold_away(shape, false); }, 0)};
  // An objective has to stay a scalar, so the input of a gradient is also given an axis by itself.
  for_each<Compute>(program.statements, [&](const Compute& compute) {
    if (compute.op == Op::Gradient) {
      for_each<Input>(programs.emplace_back(program).statements, [&](Input& input) {
        if (input.name == compute.operands[1]) {
          input.type.shape.push_back(1);
        }
      });
    }
  });
  return programs;
}

Program resized(Program program, int64_t from, int64_t to) {
  const std::set<Name> indices = indices_in(program);
  resize_extents(program.statements, [&](int64_t extent) { return extent == from ? to : extent; });
  for_each<Input>(program.statements, [&](Input& input) {
    for (Data& data : input.data) {
      if (auto* seeded = std::get_if<Seeded>(&data); seeded != nullptr &&
                                                     indices.contains(input.name) &&
                                                     std::abs(seeded->high.integer - from) <= 3) {
        seeded->high.integer = std::max(seeded->high.integer + to - from, seeded->low.integer);
      }
    }
  });
  return program;
}

Program with_small_values(Program program) {
  const std::set<Name> indices = indices_in(program);
  size_t inputs = 0;
  for_each<Input>(program.statements, [&](Input& input) {
    if (is_float(input.type.dtype) && !indices.contains(input.name)) {
      input.data = {Seeded{distinct_seed(inputs++), {.real = 0.25}, {.real = 3}, 0.25}};
    }
  });
  return program;
}

Program with_more_data(Program program, size_t data_sets) {
  if (data_set_count(program) > 1) {
    return program;
  }
  for_each<Input>(program.statements, [&](Input& input) {
    if (const auto* seeded = std::get_if<Seeded>(input.data.data())) {
      for (Seeded other = *seeded; input.data.size() < data_sets;) {
        other.seed += 1000;
        input.data.emplace_back(other);
      }
    }
  });
  return program;
}

}  // namespace gpufuzz::variants

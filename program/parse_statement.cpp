#include "program/parse_statement.h"

#include <set>

#include "program/case_limits.h"
#include "program/number_table.h"

namespace gpufuzz {
namespace {

bool at_via(const Words& words) { return words.at_key() && lower_case(words.peek()) == "via"; }

std::string parse_via(Words& words) {
  std::string call = lower_case(*words.take_key("via"));
  if (!is_call_name(call)) {
    throw InputError(in_quotes(call) + " is not the name of a call");
  }
  return call;
}

Placement parse_placement(Words& words) {
  Placement placement;
  while (true) {
    if (words.take_if("on")) {
      const std::string stream = lower_case(words.take("a stream such as s1"));
      const auto number = parse_number<int>(std::string_view(stream).substr(1));
      if (stream[0] != 's' || !number) {
        throw InputError(in_quotes(stream) + " is not a stream; the streams are s0 to s7");
      }
      placement.stream = *number;
    } else if (at_via(words)) {
      placement.via = parse_via(words);
    } else if (const auto hint = find_named<Hint>(words.peek())) {
      words.take("a hint");
      placement.hints.insert(*hint);
    } else {
      return placement;
    }
  }
}

Literal read_csv(std::string_view name, const Type& type, const std::filesystem::path& folder) {
  if (name.size() >= 2 && name.starts_with('"') && name.ends_with('"')) {
    name = name.substr(1, name.size() - 2);
  }
  const std::filesystem::path path = folder / name;
  const std::vector<Cell> cells = read_number_table(path);
  Literal literal;
  for (const Cell& cell : cells) {
    literal.values.push_back(parse_cell(cell, type.dtype, path));
  }
  if (std::ssize(cells) != type.elements()) {
    throw InputError(path, cells.empty() ? 0 : cells.front().line,
                     "there are " + std::to_string(cells.size()) + " numbers from here on, and " +
                         format_type(type) + " needs " + std::to_string(type.elements()) +
                         "; rows above that do not start with a number count as titles");
  }
  return literal;
}

Seeded parse_seeded(Words& words, DType dtype) {
  Seeded seeded = default_data(dtype, 0);
  bool has_seed = false;
  while (words.at_key() && !at_via(words)) {
    if (const auto seed = words.take_key("seed")) {
      const auto number = parse_number<uint64_t>(*seed);
      if (!number) {
        throw InputError(in_quotes(*seed) + " is not a seed; use a whole number of 0 or more");
      }
      seeded.seed = *number;
      has_seed = true;
    } else if (const auto range = words.take_key("range")) {
      const size_t dots = range->find("..");
      if (dots == std::string_view::npos) {
        throw InputError(in_quotes(*range) + " is not a range; write it like -8..8");
      }
      seeded.low = parse_element(range->substr(0, dots), dtype);
      seeded.high = parse_element(range->substr(dots + 2), dtype);
    } else if (const auto step = words.take_key("step")) {
      seeded.step = parse_element(*step, DType::F64).real;
    } else {
      words.expect_end();
    }
  }
  if (!has_seed) {
    throw InputError("an input needs its data: seed=N, values=[...] or csv=\"FILE\"");
  }
  return seeded;
}

Input parse_input(Name name, Words& words, const std::filesystem::path& folder) {
  Input input{std::move(name), words.take_type()};
  check_shape(input.type.shape);
  const DType dtype = input.type.dtype;
  do {
    if (const auto list = words.take_key("values")) {
      Literal literal;
      for (const std::string_view item : list_items(*list)) {
        literal.values.push_back(parse_element(item, dtype));
      }
      input.data.emplace_back(std::move(literal));
    } else if (const auto file = words.take_key("csv")) {
      input.data.emplace_back(read_csv(*file, input.type, folder));
    } else {
      input.data.emplace_back(parse_seeded(words, dtype));
    }
    check_data(input.data.back(), input.type);
  } while (input.data.size() <= limits::kDataSets && words.take_if("|"));
  if (input.data.size() > limits::kDataSets) {
    throw InputError("the input is past the limit of 16 data sets");
  }
  input.placement = parse_placement(words);
  return input;
}

void parse_attributes(Words& words, Compute& compute) {
  const Overloaded read{
      [](std::string_view text, int64_t& field) { field = parse_integer(text); },
      [](std::string_view text, std::vector<int64_t>& field) { field = parse_integer_list(text); },
      []<class Enum>(std::string_view text, Enum& field) { field = parse_named<Enum>(text); }};
  std::set<std::string> given;
  while (words.at_key() && !at_via(words)) {
    const std::string wanted = lower_case(words.peek());
    std::vector<std::string> keys;
    bool found = false;
    visit_attributes(compute.op, compute.attributes, [&](const char* key, auto& field) {
      keys.push_back(std::string(key) + "=");
      if (key == wanted) {
        read(*words.take_key(key), field);
        found = true;
      }
    });
    if (!found) {
      throw InputError(name_of(compute.op) + " has no " + in_quotes(wanted + "=") + "; it takes " +
                       (keys.empty() ? "only operands" : join(keys, " ")));
    }
    if (!given.insert(wanted).second) {
      throw InputError(wanted + "= is given twice");
    }
  }
  visit_attributes(compute.op, compute.attributes, [&](const std::string& key, const auto&) {
    if ((key == "to" || key == "shape" || key == "stop" || key == "size") && !given.contains(key)) {
      throw InputError(name_of(compute.op) + " needs " + key + "=");
    }
  });
}

Compute parse_compute(Name name, Words& words) {
  Compute compute{std::move(name), parse_named<Op>(words.take("an op"))};
  const size_t arity = signature_of(compute.op).arity;
  if (arity == 0) {
    Type type = words.take_type();
    compute.attributes.dtype = type.dtype;
    compute.attributes.shape = std::move(type.shape);
  }
  if (compute.op == Op::Fill) {
    compute.attributes.value = parse_element(words.take("a value"), compute.attributes.dtype);
  }
  while (compute.operands.size() < arity) {
    if (words.done() || words.at_key()) {
      throw InputError(name_of(compute.op) + " takes " + std::to_string(arity) + " operand(s)");
    }
    compute.operands.push_back(words.take_name());
  }
  parse_attributes(words, compute);
  compute.placement = parse_placement(words);
  return compute;
}

Loop parse_loop(const Names& results, Words& words) {
  Loop loop{words.take_integer("the number of passes")};
  for (const Name& result : results) {
    Carried& carried = loop.carried.emplace_back(Carried{result});
    if (!words.at_key()) {
      throw InputError("a loop carries one NAME=INITIAL for each of its results");
    }
    carried.parameter = words.take_name();
    words.expect("=");
    carried.initial = words.take_name();
  }
  words.expect("{");
  return loop;
}

Statement::Body parse_definition(Words& words, const std::filesystem::path& folder) {
  Names names{words.take_name()};
  while (!words.take_if("=")) {
    names.push_back(words.take_name());
  }
  if (words.take_if("loop")) {
    return parse_loop(names, words);
  }
  if (names.size() > 1) {
    throw InputError("only a loop defines several names");
  }
  if (words.take_if("input")) {
    return parse_input(names[0], words, folder);
  }
  return parse_compute(names[0], words);
}

std::optional<Statement::Body> parse_command(Words& words) {
  if (words.take_if("output")) {
    Output output{{words.take_name()}};
    while (!words.done() && !at_via(words)) {
      output.names.push_back(words.take_name());
    }
    output.via = words.done() ? "" : parse_via(words);
    return output;
  }
  if (words.take_if("stall")) {
    const Duration length = parse_duration(words.take("a duration such as 20ms"));
    return Stall{length, parse_integer(words.take_key("launch").value_or("0"))};
  }
  if (words.take_if("fail-alloc")) {
    return FailAlloc{parse_integer(words.take_key("skip").value_or("0"))};
  }
  if (words.take_if("drop")) {
    return Drop{words.take_name()};
  }
  if (words.take_if("evict")) {
    return Evict{words.take_name()};
  }
  if (words.take_if("collect")) {
    const auto launch = words.take_key("launch");
    return launch ? Collect{parse_integer(*launch)} : Collect{};
  }
  if (words.take_if("measure")) {
    return Measure{};
  }
  return std::nullopt;
}

}  // namespace

Statement::Body parse_statement(Words& words, const std::filesystem::path& folder) {
  // Keywords are not reserved: `drop = neg x` defines a value.
  const bool defines = words.at_key() || words.contains("{");
  std::optional<Statement::Body> body = defines ? std::nullopt : parse_command(words);
  if (!body) {
    if (!words.contains("=")) {
      throw InputError("unknown statement " + in_quotes(words.peek()) +
                       "; a value is defined as NAME = OP OPERANDS");
    }
    body = parse_definition(words, folder);
  }
  words.expect_end();
  return std::move(*body);
}

}  // namespace gpufuzz

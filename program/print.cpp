#include "program/print.h"

namespace gpufuzz {
namespace {

std::string print_data(const Data& data, DType dtype) {
  if (const auto* literal = std::get_if<Literal>(&data)) {
    std::string text;
    for (const Number& value : literal->values) {
      text.append(text.empty() ? "" : ",").append(format_element(value, dtype));
    }
    return "values=[" + text + "]";
  }
  const auto& seeded = std::get<Seeded>(data);
  const Seeded usual = default_data(dtype, seeded.seed);
  std::string text = "seed=" + std::to_string(seeded.seed);
  if (seeded.low != usual.low || seeded.high != usual.high) {
    text +=
        " range=" + format_element(seeded.low, dtype) + ".." + format_element(seeded.high, dtype);
  }
  if (seeded.step != usual.step) {
    text += " step=" + format_element({.real = seeded.step}, DType::F64);
  }
  return text;
}

std::string print_via(const std::string& via) { return via.empty() ? "" : " via=" + via; }

std::string print_placement(const Placement& placement) {
  std::string text = print_via(placement.via);
  for (const std::string& hint : placement.hints.names()) {
    text += " " + hint;
  }
  return placement.stream == 0 ? text : text + " on s" + std::to_string(placement.stream);
}

std::string print_form(const Input& input) {
  std::vector<std::string> data_sets;
  for (const Data& data : input.data) {
    data_sets.push_back(print_data(data, input.type.dtype));
  }
  return input.name + " = input " + format_type(input.type) + " " + join(data_sets, " | ") +
         print_placement(input.placement);
}

std::string print_form(const Compute& compute) {
  const Attributes& attributes = compute.attributes;
  std::string text = compute.name + " = " + name_of(compute.op) + " ";
  text += compute.operands.empty() ? format_type({attributes.dtype, attributes.shape})
                                   : join(compute.operands, " ");
  if (compute.op == Op::Fill) {
    text += " " + format_element(attributes.value, attributes.dtype);
  }
  const Overloaded spell{[](int64_t number) { return std::to_string(number); },
                         [](const std::vector<int64_t>& list) { return format_list(list); },
                         [](auto word) { return name_of(word); }};
  visit_attributes(compute.op, attributes, [&](const char* key, const auto& field) {
    text.append(" ").append(key).append("=").append(spell(field));
  });
  return text + print_placement(compute.placement);
}

std::string print_form(const Loop& loop) {
  std::string results;
  std::string starts;
  for (const Carried& carried : loop.carried) {
    results += carried.result + " ";
    starts += " " + carried.parameter + "=" + carried.initial;
  }
  return results + "= loop " + std::to_string(loop.passes) + starts + " {";
}

std::string print_form(const Stall& stall) {
  return "stall " + format_duration(stall.length) +
         (stall.launch == 0 ? "" : " launch=" + std::to_string(stall.launch));
}

std::string print_form(const FailAlloc& failure) {
  return "fail-alloc" + (failure.skip == 0 ? "" : " skip=" + std::to_string(failure.skip));
}

std::string print_form(const Output& output) {
  return "output " + join(output.names, " ") + print_via(output.via);
}
std::string print_form(const Drop& drop) { return "drop " + drop.name; }
std::string print_form(const Evict& evict) { return "evict " + evict.name; }
std::string print_form(const Collect& collect) {
  return "collect" + (collect.launch ? " launch=" + std::to_string(*collect.launch) : "");
}
std::string print_form(const Measure& /*unused*/) { return "measure"; }

void print_block(const Block& block, const std::string& indent, std::string& text) {
  for (const Statement& statement : block) {
    text.append(indent).append(print_statement(statement)).append("\n");
    if (const auto* loop = statement.as<Loop>()) {
      print_block(loop->body, indent + "  ", text);
      text += indent + "  yield";
      for (const Carried& carried : loop->carried) {
        text += " " + carried.next;
      }
      text.append("\n").append(indent).append("}\n");
    }
  }
}

std::string print_indented(const Program& program, const std::string& indent) {
  const Settings& settings = program.settings;
  std::string text;
  const auto print_size = [&](const char* word, std::optional<uint64_t> bytes) {
    text += bytes ? indent + word + " " + format_size(*bytes) + "\n" : "";
  };
  print_size("nursery", settings.nursery);
  text += settings.lazy_gc ? indent + "lazy-gc\n" : "";
  print_size("cap", settings.cap);
  text += settings.poison ? indent + "poison " + name_of(*settings.poison) + "\n" : "";
  print_size("heap", settings.heap);
  print_block(program.statements, indent, text);
  return text;
}

/// A worker chooses it. If it were blank or started with =, the line would read as a statement.
std::string print_seen_name(const std::string& what) {
  const std::string name(trim(one_line(what)));
  return name.empty() || name.starts_with('=') ? "?" + name : name;
}

std::string print_header(const Header& header) {
  constexpr size_t kLongestNote = 1000;
  std::string text = "gpufuzz " + std::to_string(kCaseFormat) + "\n";
  for (const std::string& note : header.notes) {
    text += note.empty() ? "#\n" : "# " + one_line(note, kLongestNote) + "\n";
  }
  text += header.backend.empty() ? "" : "backend " + header.backend + "\n";
  text += header.faults.empty() ? "" : "fault " + join(header.faults, ",") + "\n";
  text += header.careless ? "careless\n" : "";
  text += header.require_eviction ? "require-eviction\n" : "";
  text += header.races ? "races\n" : "";
  for (const auto& [what, version] : header.seen) {
    text += "seen " + print_seen_name(what) + " " + one_line(version) + "\n";
  }
  text += header.warm_runs > 0 ? "warmup " + std::to_string(header.warm_runs) + "\n" : "";
  if (header.rate) {
    text += "fails " + std::to_string(header.rate->fails) + "/" +
            std::to_string(header.rate->runs) + " " + name_of(header.rate->kind) + "\n";
  }
  return text;
}

}  // namespace

std::string print_statement(const Statement& statement) {
  return std::visit([](const auto& form) { return print_form(form); }, statement.body);
}

std::string print_program(const Program& program) { return print_indented(program, ""); }

std::string print_case(const Case& printed) {
  std::string text = print_header(printed.header);
  text += printed.header == Header{} ? "" : "\n";
  for (const Program& warmup : printed.warmups) {
    text += "warmup {\n" + print_indented(warmup, "  ") + "}\n";
  }
  return text + print_program(printed.program);
}

}  // namespace gpufuzz

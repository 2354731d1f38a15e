#include <fmt/format.h>

#include "backends/protocol/messages.h"

// Written by hand, because this is done for every case, and names need no escaping.
namespace gpufuzz {
namespace {

class ProgramEncoder {
 public:
  std::string encode(const Program& program) {
    const Settings& settings = program.settings;
    text_ = R"("settings":{"lazy_gc":)";
    text_ += settings.lazy_gc ? "true" : "false";
    for (const auto& [key, bytes] :
         {std::pair{"nursery", settings.nursery}, std::pair{"cap", settings.cap},
          std::pair{"heap", settings.heap}}) {
      if (bytes) {
        field(key, static_cast<int64_t>(*bytes));
      }
    }
    if (settings.poison) {
      field("poison", int64_t{marker_byte(*settings.poison)});
    }
    text_ += '}';
    block("statements", program.statements);
    return std::move(text_);
  }

 private:
  void raw(const char* key, std::string_view value) {
    text_.append(",\"").append(key).append("\":").append(value);
  }
  void field(const char* key, int64_t number) { raw(key, std::to_string(number)); }
  void field(const char* key, const std::string& word) { raw(key, '"' + word + '"'); }
  void field(const char* key, const std::vector<int64_t>& list) { raw(key, format_list(list)); }
  void field(const char* key, const Names& words) {
    raw(key, words.empty() ? "[]" : "[\"" + join(words, "\",\"") + "\"]");
  }
  template <class Enum>
  requires std::is_enum_v<Enum>
  void field(const char* key, Enum word) { field(key, name_of(word)); }

  void block(const char* key, const Block& statements) {
    raw(key, "[");
    for (const Statement& statement : statements) {
      text_ += text_.back() == '[' ? "" : ",";
      std::visit([&](const auto& form) { write(form); }, statement.body);
      text_ += '}';
    }
    text_ += ']';
  }

  void open(std::string_view op) { text_.append(R"({"op":")").append(op).append("\""); }

  void via(const std::string& call) {
    if (!call.empty()) {
      field("via", call);
    }
  }

  void open_value(std::string_view op, const Name& name, const Type& type, const Placement& where) {
    open(op);
    field("name", name);
    field("dtype", type.dtype);
    field("shape", type.shape);
    field("stream", int64_t{where.stream});
    if (!where.hints.empty()) {
      field("hints", where.hints.names());
    }
    via(where.via);
  }

  void write(const Input& input) {
    open_value("input", input.name, input.type, input.placement);
    field("offset", input_bytes_);
    field("bytes", input.type.bytes());
    input_bytes_ += input.type.bytes();
  }

  void write(const Compute& compute) {
    open_value(name_of(compute.op), compute.name, compute.type, compute.placement);
    field("args", compute.operands);
    // A shape or a type among the attributes is that of the result, which is there already.
    visit_attributes(compute.op, compute.attributes, [&](const char* key, const auto& value) {
      if (std::string_view(key) != "shape" && std::string_view(key) != "to") {
        field(key, value);
      }
    });
    if (compute.op == Op::Fill) {
      const Number value = compute.attributes.value;
      field("value", format_element(value, is_float(compute.type.dtype) ? DType::F64 : DType::I64));
    }
  }

  void write(const Loop& loop) {
    open("loop");
    field("passes", loop.passes);
    for (const auto& [key, member] :
         {std::pair{"args", &Carried::initial}, std::pair{"parameters", &Carried::parameter},
          std::pair{"yields", &Carried::next}, std::pair{"results", &Carried::result}}) {
      Names names;
      for (const Carried& carried : loop.carried) {
        names.push_back(carried.*member);
      }
      field(key, names);
    }
    block("body", loop.body);
  }

  void write(const Stall& stall) {
    open("stall");
    field("microseconds", int64_t{stall.length.count()});
    field("launch", stall.launch);
  }

  void write(const FailAlloc& failure) {
    open("fail-alloc");
    field("skip", failure.skip);
  }

  void open_with(std::string_view op, const Names& names) {
    open(op);
    field("args", names);
  }
  void write(const Output& output) {
    open_with("output", output.names);
    via(output.via);
  }
  void write(const Drop& drop) { open_with("drop", {drop.name}); }
  void write(const Evict& evict) { open_with("evict", {evict.name}); }
  void write(const Collect& collect) {
    open("collect");
    if (collect.launch) {
      field("launch", *collect.launch);
    }
  }
  void write(const Measure& /*unused*/) { open("measure"); }

  std::string text_;
  int64_t input_bytes_ = 0;
};

}  // namespace

std::string encode_program(const Program& program) { return ProgramEncoder().encode(program); }

std::string encode_prepare(uint64_t id, std::string_view program) {
  return (R"({"type":"prepare","id":)" + std::to_string(id) + ",").append(program).append("}");
}

std::string encode_run(const Run& run) {
  const std::string shared =
      run.shared ? fmt::format(R"(,"shared":{{"offset":{},"bytes":{},"room":{}}})",
                               run.shared->offset, run.shared->bytes, run.shared->room)
                 : "";
  return fmt::format(R"({{"type":"run","id":{},"scrub":{}{}}})", run.id, run.scrub, shared);
}

}  // namespace gpufuzz

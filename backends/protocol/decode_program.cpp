#include <algorithm>

#include "backends/protocol/channel.h"
#include "backends/protocol/messages.h"
#include "program/case_limits.h"

// The inverse of encode_program.cpp. It reads only what that writes, with no blanks and no escapes,
// because a general JSON parser takes as long over a case as a GPU does.
namespace gpufuzz {
namespace {

class ProgramDecoder {
 public:
  explicit ProgramDecoder(std::string_view text) : rest_(text) {}

  Prepare prepare() {
    Prepare request;
    object([&](std::string_view key) {
      if (key == "id") {
        request.id = integer();
      } else if (key == "settings") {
        object([&](std::string_view name) { setting(name, request.program.settings); });
      } else if (key == "statements") {
        request.program.statements = block(0);
      } else {
        word();
      }
    });
    return request;
  }

 private:
  /// The fields of any statement. Those that it lacks stay empty.
  struct Fields {
    std::string_view op;
    Compute compute;
    std::string_view value;
    Names parameters, yields, results;
    Block body;
    int64_t count = 0;  ///< Passes, microseconds, or allocations to skip.
    int64_t launch = 0;
  };

  bool take(std::string_view expected) {
    const bool found = rest_.starts_with(expected);
    rest_.remove_prefix(found ? expected.size() : 0);
    return found;
  }

  void expect(std::string_view expected) {
    if (!take(expected)) {
      throw InputError("expected " + std::string(expected) + " at " + in_quotes(rest_));
    }
  }

  std::string_view until(std::string_view ends) {
    const std::string_view text(rest_.begin(), std::ranges::find_first_of(rest_, ends));
    rest_.remove_prefix(text.size());
    return text;
  }

  std::string_view word() {
    expect("\"");
    const std::string_view text = until("\"");
    expect("\"");
    return text;
  }

  int64_t integer() { return parse_element(until(",]}"), DType::I64).integer; }

  template <class Read>
  auto list(Read read) -> std::vector<decltype(read())> {
    std::vector<decltype(read())> items;
    for (expect("["); !take("]"); take(",")) {
      items.push_back(read());
    }
    return items;
  }

  template <class Read>
  void object(Read read_value) {
    for (expect("{"); !take("}"); take(",")) {
      const std::string_view key = word();
      expect(":");
      read_value(key);
    }
  }

  void read(int64_t& field) { field = integer(); }
  void read(std::vector<int64_t>& field) {
    field = list([&] { return integer(); });
  }
  void read(Names& field) {
    field = list([&] { return Name(word()); });
  }
  template <class Enum>
  void read(Enum& field) {
    field = parse_named<Enum>(word());
  }

  void setting(std::string_view key, Settings& settings) {
    if (key == "lazy_gc") {
      settings.lazy_gc = until(",}") == "true";
    } else if (key == "poison") {
      settings.poison = integer() == marker_byte(Marker::Nan) ? Marker::Nan : Marker::Finite;
    } else {
      (key == "nursery" ? settings.nursery
       : key == "cap"   ? settings.cap
                        : settings.heap) = integer();
    }
  }

  void field(std::string_view key, Fields& fields, int depth) {
    Compute& compute = fields.compute;
    if (key == "op") {
      fields.op = word();
      compute.op = find_named<Op>(fields.op).value_or(Op::Add);
    } else if (key == "name") {
      compute.name = word();
    } else if (key == "dtype") {
      read(compute.type.dtype);
    } else if (key == "shape") {
      read(compute.type.shape);
    } else if (key == "stream") {
      compute.placement.stream = static_cast<int>(integer());
    } else if (key == "args") {
      read(compute.operands);
    } else if (key == "hints") {
      for (const Hint hint : list([&] { return parse_named<Hint>(word()); })) {
        compute.placement.hints.insert(hint);
      }
    } else if (key == "via") {
      compute.placement.via = word();
    } else if (key == "value") {
      fields.value = word();
    } else if (key == "parameters" || key == "yields" || key == "results") {
      read(key == "parameters" ? fields.parameters
           : key == "yields"   ? fields.yields
                               : fields.results);
    } else if (key == "body" && depth < limits::kNesting) {
      fields.body = block(depth + 1);
    } else {
      bool found = false;
      visit_attributes(compute.op, compute.attributes, [&](const char* name, auto& attribute) {
        if (key == name) {
          read(attribute);
          found = true;
        }
      });
      if (!found) {
        read(key == "launch" ? fields.launch : fields.count);
      }
    }
  }

  static Loop loop_of(Fields& fields) {
    Loop loop{fields.count, {}, std::move(fields.body)};
    for (size_t i = 0; i < fields.results.size(); ++i) {
      loop.carried.push_back({fields.results[i], fields.parameters.at(i),
                              fields.compute.operands.at(i), fields.yields.at(i)});
    }
    return loop;
  }

  static Statement::Body value_of(Fields& fields) {
    Compute& compute = fields.compute;
    if (fields.op == "input") {
      return Input{std::move(compute.name), std::move(compute.type), {}, compute.placement};
    }
    if (parse_named<Op>(fields.op) == Op::Fill) {
      compute.attributes.value = parse_element(fields.value, compute.type.dtype);
    }
    return std::move(compute);
  }

  static Statement::Body statement_of(Fields& fields) {
    const std::string_view op = fields.op;
    Names& args = fields.compute.operands;
    if (op == "loop") {
      return loop_of(fields);
    }
    if (op == "output") {
      return Output{std::move(args), fields.compute.placement.via};
    }
    if (op == "stall") {
      return Stall{Duration(fields.count), fields.launch};
    }
    if (op == "drop") {
      return Drop{args.at(0)};
    }
    if (op == "evict") {
      return Evict{args.at(0)};
    }
    if (op == "fail-alloc") {
      return FailAlloc{fields.count};
    }
    if (op == "collect") {
      return Collect{};
    }
    if (op == "measure") {
      return Measure{};
    }
    return value_of(fields);
  }

  Block block(int depth) {
    return list([&] {
      Fields fields;
      object([&](std::string_view key) { field(key, fields, depth); });
      return Statement{statement_of(fields)};
    });
  }

  std::string_view rest_;
};

}  // namespace

Prepare decode_prepare(std::string_view message) {
  try {
    return ProgramDecoder(message).prepare();
  } catch (const std::exception& error) {
    throw ProtocolError(std::string("a program is malformed: ") + error.what());
  }
}

}  // namespace gpufuzz

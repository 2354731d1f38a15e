#include "backends/protocol/json.h"
#include "backends/protocol/process.h"
#include "backends/python/export.h"
#include "backends/registry.h"

namespace gpufuzz::python {
namespace {

/// Starts the worker with a request in a file, as backends/python/export.py describes.
std::string ask(const std::string& runtime, const char* verb, const Json& request) {
  std::vector<std::string> command = python_worker(runtime);
  command.emplace_back(verb);
  const Captured answer = run_captured({command}, dump_json(request), std::chrono::minutes(1));
  if (answer.ending != Ending{}) {
    throw EnvironmentError("the exporter for " + runtime +
                           " failed: " + one_line(split(trim(answer.errors), '\n').back()));
  }
  return answer.output;
}

Json elements_json(const Bytes& bytes, DType dtype) {
  Json elements = Json::array();
  for (size_t at = 0; at < bytes.size(); at += size_of(dtype)) {
    elements.push_back(format_element(load_element(&bytes[at], dtype), dtype));
  }
  return elements;
}

Json input_json(const Input& input, size_t data_set) {
  const DType dtype = input.type.dtype;
  Bytes bytes;
  append_data(input.data_in(data_set), input.type, bytes);
  Json json{{"values", elements_json(bytes, dtype)}};
  if (const auto* seeded = std::get_if<Seeded>(&input.data_in(data_set))) {
    const DType wide = is_float(dtype) ? DType::F64 : DType::I64;
    json["seeded"] = {std::to_string(seeded->seed), format_element(seeded->low, wide),
                      format_element(seeded->high, wide),
                      format_element({.real = seeded->step}, DType::F64)};
  }
  return json;
}

Json output_json(const NamedArray& output) {
  Json radii = Json::array();
  for (const double radius : stored_radii(*output.array)) {
    radii.push_back(format_element({.real = radius}, DType::F64));
  }
  const Type& type = output.array->type;
  return {{"name", output.name},
          {"dtype", name_of(type.dtype)},
          {"shape", type.shape},
          {"values", elements_json(array_to_bytes(*output.array), type.dtype)},
          {"radii", radii}};
}

}  // namespace

Capabilities declared(const std::string& runtime, const std::string& device) {
  return std::get<Capabilities>(decode_reply(ask(runtime, "declare", {{"device", device}})));
}

std::string write_script(const Exported& exported) {
  const Program& program = exported.source.program;
  Json request{{"device", exported.device},
               {"careless", exported.source.header.careless},
               {"comment", comment_on(exported, "# ")},
               {"preload", preload_command()},
               {"program", Json::parse("{" + encode_program(program) + "}")}};
  for (size_t i = 0; i < exported.expected.size(); ++i) {
    Json data_set{{"inputs", Json::array()}};
    for_each<Input>(program.statements, [&](const Input& input) {
      data_set["inputs"].push_back(input_json(input, i));
    });
    for (const NamedArray& output : exported.expected[i]) {
      data_set["outputs"].push_back(output_json(output));
    }
    request["data_sets"].push_back(std::move(data_set));
  }
  return ask(exported.runtime, "export", request);
}

}  // namespace gpufuzz::python

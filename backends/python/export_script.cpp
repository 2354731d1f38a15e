#include "backends/protocol/json.h"
#include "backends/protocol/process.h"
#include "backends/python/export.h"
#include "backends/registry.h"

namespace gpufuzz::python {
namespace {

/// A runtime that is imported only to write a script may still be slow to load.
constexpr auto kExportDeadline = std::chrono::minutes(2);

/// Starts the worker with a request on its standard input, as docs/protocol.md describes.
std::string ask(Launch worker, const char* flag, const Json& request) {
  const std::string name = join(worker.command, " ");
  worker.command.emplace_back(flag);
  const Captured answer = run_captured(std::move(worker), dump_json(request), kExportDeadline);
  if (answer.ending != Ending{}) {
    throw EnvironmentError("the exporter " + in_quotes(name) +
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

std::string device_or_first(const std::string& runtime, const std::string& device) {
  return device.empty() ? backend_specs(runtime).front().start.device : device;
}

Script decode_script(const Json& json) {
  Script script{json.at("script"), "repro.py", "python"};
  const bool preloads = script.text.find("\nPRELOAD = ") != std::string::npos;
  script.commands = [python = json.value("python", python_program()),
                     preloads](const std::filesystem::path& file) {
    return std::vector<Launch>{{{python, file}, preloads ? with_preload({}) : Environment()}};
  };
  script.product = json.value("product", "");
  script.compiler = json.value("compiler", "");
  script.calls = json.value("calls", script.calls);
  script.types = json.value("types", script.types);
  script.modes = json.value("modes", script.modes);
  script.environment = json.value("environment", "");
  return script;
}

}  // namespace

Capabilities declared(const std::string& runtime, const std::string& device) {
  const Json request{{"device", device_or_first(runtime, device)}};
  return std::get<Capabilities>(decode_reply(ask({python_worker(runtime)}, "--declare", request)));
}

Script write_script(const Exported& exported) {
  const Program& program = exported.source.program;
  const bool is_own = !exported.worker.empty();
  Json request{{"device", is_own ? "" : device_or_first(exported.runtime, exported.device)},
               {"careless", exported.source.header.careless},
               {"brief", exported.brief},
               {"notes", join(exported.source.header.notes, "\n")},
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
  const Launch worker = is_own ? Launch{exported.worker, with_python_kit({})}
                               : Launch{python_worker(exported.runtime)};
  // A runtime may print a greeting when it is imported.
  const std::string printed = ask(worker, "--export", request);
  try {
    return decode_message(split(trim(printed), '\n').back(), decode_script);
  } catch (const ProtocolError& error) {
    throw EnvironmentError(std::string("the exporter's answer is unusable: ") + error.what());
  }
}

}  // namespace gpufuzz::python

#include "backends/export/export_data.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace gpufuzz {
namespace {

constexpr int64_t kMostListed = 64;
constexpr int64_t kSamples = 24;

/// From a note such as "mismatch: y[3,4] is 0, expected 1".
std::optional<int64_t> noted_place(const NamedArray& output, const Header& header) {
  const std::string prefix = name_of(Kind::Mismatch) + ": " + output.name + "[";
  if (header.notes.empty() || !header.notes[0].starts_with(prefix)) {
    return std::nullopt;
  }
  const std::string_view rest = std::string_view(header.notes[0]).substr(prefix.size());
  const std::vector<std::string_view> index = split(rest.substr(0, rest.find(']')), ',');
  const Shape& shape = output.array->type.shape;
  int64_t place = 0;
  for (size_t axis = 0; axis < std::min(index.size(), shape.size()); ++axis) {
    place = place * shape[axis] +
            std::clamp<int64_t>(parse_number<int64_t>(index[axis]).value_or(0), 0, shape[axis] - 1);
  }
  return place;
}

}  // namespace

InputText input_text(const Input& input, size_t data_set, LiteralWriter literal) {
  const DType dtype = input.type.dtype;
  const auto* seeded = std::get_if<Seeded>(&input.data_in(data_set));
  if (seeded != nullptr && input.type.elements() > kMostListed) {
    const double low = seeded->low.as_double(dtype);
    const double width = seeded->high.as_double(dtype) - low;
    // The program draws in doubles, which hold integers only this far.
    if (std::abs(low) + width < 0x1p52) {
      const double step = seeded->step;
      return {.drawn = fmt::format("{:#x}, {}, {}, {}, {}", seeded->seed, input.type.elements(),
                                   literal({.real = low}, DType::F64),
                                   literal({.real = step > 0 ? step : width}, DType::F64),
                                   step > 0 ? static_cast<uint64_t>(width / step) + 1 : 0)};
    }
  }
  Bytes bytes;
  append_data(input.data_in(data_set), input.type, bytes);
  Names elements;
  for (size_t at = 0; at < bytes.size(); at += size_of(dtype)) {
    elements.push_back(literal(load_element(&bytes[at], dtype), dtype));
  }
  return {join(elements)};
}

CheckText check_text(const NamedArray& output, const Header& header, LiteralWriter literal) {
  const Type& type = output.array->type;
  const int64_t count = type.elements();
  std::set<int64_t> chosen;
  for (int64_t i = 0; i < (count > kMostListed ? kSamples : count); ++i) {
    chosen.insert(count > kMostListed ? i * (count - 1) / (kSamples - 1) : i);
  }
  if (count > kMostListed) {
    chosen.insert(noted_place(output, header).value_or(0));
  }
  const Bytes bytes = array_to_bytes(*output.array);
  const std::vector<double> stored = stored_radii(*output.array);
  Names places;
  Names values;
  Names radii;
  for (const int64_t place : chosen) {
    places.push_back(std::to_string(place));
    values.push_back(
        literal(load_element(&bytes[place * size_of(type.dtype)], type.dtype), type.dtype));
    if (!stored.empty()) {
      radii.push_back(literal({.real = stored[place]}, DType::F64));
    }
  }
  return {join(places), join(values), join(radii)};
}

std::vector<std::string> per_data_set(const Exported& exported,
                                      const std::function<std::string(size_t)>& write) {
  std::vector<std::string> texts;
  for (size_t i = 0; i < exported.expected.size(); ++i) {
    texts.push_back(write(i));
  }
  texts.resize(std::ranges::count(texts, texts[0]) == std::ssize(texts) ? 1 : texts.size());
  return texts;
}

std::map<Name, Type> types_in(const Program& program) {
  std::map<Name, Type> types;
  for_each_statement(program.statements, [&](const Statement& statement) {
    for (const Value& value : values_defined(statement)) {
      types[value.name] = value.type;
    }
  });
  for_each<Loop>(program.statements, [&](const Loop& loop) {
    for (const Carried& carried : loop.carried) {
      types[carried.parameter] = carried.type;
    }
  });
  return types;
}

std::optional<std::vector<int64_t>> sizes_to_scrub(const Program& program) {
  std::vector<int64_t> sizes;
  for (const auto& [name, type] : types_in(program)) {
    sizes.push_back(std::max<int64_t>(type.bytes(), 1));
  }
  return has_stall(program) && !program.settings.cap ? std::optional(sizes) : std::nullopt;
}

bool needs_preload(const Program& program) {
  return has_stall(program) || !memory_arguments(program.settings).empty();
}

std::string memory_arguments(const Settings& settings, std::string_view separator) {
  return settings.cap || settings.poison
             ? fmt::format("{}{}{:#x}", settings.cap.value_or(0), separator,
                           settings.poison ? marker_word(*settings.poison) : 0)
             : "";
}

Names op_names(const Program& program) {
  Names names;
  for_each<Compute>(program.statements, [&](const Compute& compute) {
    if (std::ranges::count(names, name_of(compute.op)) == 0) {
      names.push_back(name_of(compute.op));
    }
  });
  return names;
}

Names notable_types(const Program& program, std::string (*spell)(DType)) {
  DTypes seen;
  for (const auto& [name, type] : types_in(program)) {
    seen.insert(type.dtype);
  }
  Names names;
  std::ranges::transform((seen - DTypes{DType::Bool, DType::I32, DType::F32}).values(),
                         std::back_inserter(names), spell);
  return names;
}

}  // namespace gpufuzz

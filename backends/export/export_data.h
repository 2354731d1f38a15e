#pragma once

#include <functional>

#include "backends/export/exporters.h"

// The inputs and the expected values of a standalone program, as text that stays short.
namespace gpufuzz {

/// Writes an element in some language.
using LiteralWriter = std::string (*)(Number number, DType dtype);

struct InputText {
  std::string elements;  ///< With commas between them, unless they are drawn.
  /// Otherwise "SEED, COUNT, LOW, STEP, POINTS", for low + step * k with k below `points`, or with
  /// k a fraction if that is 0.
  std::string drawn;
};
InputText input_text(const Input& input, size_t data_set, LiteralWriter literal);

/// Of a long output, only some places all over it, and the one that the notes call wrong.
struct CheckText {
  std::string places;
  std::string values;
  std::string radii;
};
CheckText check_text(const NamedArray& output, const Header& header, LiteralWriter literal);

/// One text for each data set, or only one if all are the same.
std::vector<std::string> per_data_set(const Exported& exported,
                                      const std::function<std::string(size_t)>& write);

/// The type of each name of a validated program.
std::map<Name, Type> types_in(const Program& program);

/// The bytes of each array that a run should overwrite first, so that the last
/// run's correct data cannot hide a race. Nothing unless there is a stall, and no cap in the way.
std::optional<std::vector<int64_t>> sizes_to_scrub(const Program& program);

/// Whether it has stress that only the preloaded library applies.
bool needs_preload(const Program& program);

/// The arguments of gpufuzz_memory, or "" if there is neither a cap nor poison.
std::string memory_arguments(const Settings& settings, std::string_view separator = ", ");

/// The names of a program's ops, each once, for the title of a report.
Names op_names(const Program& program);

/// Those of its element types that a title should name, because most programs have others.
Names notable_types(const Program& program, std::string (*spell)(DType));

}  // namespace gpufuzz

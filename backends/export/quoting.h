#pragma once

#include <string>

#include "program/capabilities.h"

// What an exporter takes from the files of its worker, so that neither has to repeat the other.
namespace gpufuzz {

/// A file of the runtime's worker, such as "ops.jl".
std::string worker_source(const std::string& runtime, const std::string& file);

/// What the worker declares: the part `common` of its declaration.json, and over that the device's.
Capabilities declared_in_file(const std::string& runtime, const std::string& device);

/// Regular expressions for the source of one language.
struct Paragraphs {
  const char* definition;  ///< Its group is the name that a paragraph defines.
  const char* comment;
};

/// Those paragraphs of `library` that define a name which `text` needs, directly or not.
std::string needed_from(const std::string& library, std::string_view text, Paragraphs syntax);

}  // namespace gpufuzz

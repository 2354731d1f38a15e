#include "backends/export/quoting.h"

#include <regex>
#include <set>

#include "backends/protocol/json.h"
#include "backends/protocol/messages.h"
#include "backends/protocol/process.h"
#include "program/files.h"

namespace gpufuzz {
namespace {

/// In Julia, a name may end with an exclamation mark.
void add_names(std::string_view code, std::set<std::string>& names) {
  static const std::regex name(R"([A-Za-z_]\w*!?)");
  for (std::cregex_iterator found(code.begin(), code.end(), name), end; found != end; ++found) {
    names.insert(found->str());
  }
}

}  // namespace

std::string worker_source(const std::string& runtime, const std::string& file) {
  return read_text_file(companion_file("workers/" + runtime + "/" + file));
}

Capabilities declared_in_file(const std::string& runtime, const std::string& device) {
  const Json parts = Json::parse(worker_source(runtime, "declaration.json"));
  Json hello = parts.at("common");
  hello.update(parts.at(device));
  return std::get<Capabilities>(decode_reply(dump_json(hello)));
}

std::string needed_from(const std::string& library, std::string_view text, Paragraphs syntax) {
  const std::regex definition(syntax.definition);
  const std::regex comment(syntax.comment);
  std::vector<std::pair<std::string, std::string>> paragraphs;
  for (size_t at = 0, end = 0; at < library.size(); at = end + 2) {
    end = std::min(library.find("\n\n", at), library.size());
    const std::string paragraph(trim(std::string_view(library).substr(at, end - at)));
    if (std::smatch name; std::regex_search(paragraph, name, definition)) {
      paragraphs.emplace_back(name[1].str(), paragraph + "\n\n");
    }
  }
  std::set<std::string> names;
  add_names(text, names);
  std::set<size_t> needed;
  for (size_t before = SIZE_MAX; std::exchange(before, needed.size()) != needed.size();) {
    for (size_t i = 0; i < paragraphs.size(); ++i) {
      if (names.contains(paragraphs[i].first) && needed.insert(i).second) {
        add_names(std::regex_replace(paragraphs[i].second, comment, ""), names);
      }
    }
  }
  std::string chosen;
  for (const size_t i : needed) {
    chosen += paragraphs[i].second;
  }
  return chosen;
}

}  // namespace gpufuzz

#include "program/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "program/error.h"
#include "program/text.h"

namespace gpufuzz {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

void append_utf8(std::string& text, uint32_t code) {
  const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<uint32_t, 4> kLead{0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(kLead[following] | (code >> (6 * following)));
  for (int i = following - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
  }
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> uint32_t {
    return static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if (code >= 0xd800 && code < 0xdc00 && at + 3 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code - 0xd800) << 10) + (unit(at) & 0x3ff);
    }
    append_utf8(text, code);
  }
  return text;
}

}  // namespace

std::string normalise_text(std::string bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    bytes = from_utf16(bytes, bytes[0] == '\xfe');
  }
  std::string text;
  text.reserve(bytes.size());
  for (size_t at = bytes.starts_with("\xef\xbb\xbf") ? 3 : 0; at < bytes.size(); ++at) {
    if (bytes[at] == '\r') {
      text += '\n';
      at += bytes[at + 1] == '\n' ? 1 : 0;
    } else if (bytes[at] == '\xc2' && bytes[at + 1] == '\xa0') {
      text += ' ';
      ++at;
    } else {
      text += bytes[at];
    }
  }
  return text;
}

std::string read_text_file(const std::filesystem::path& path) {
  const OpenFile file(std::fopen(path.c_str(), "rbe"));
  if (!file) {
    throw InputError(path, 0, std::string("cannot be read: ") + std::strerror(errno));
  }
  std::string bytes;
  std::array<char, 1 << 16> buffer{};
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    bytes.append(buffer.data(), count);
    if (bytes.size() > kMaxFileBytes) {
      throw InputError(path, 0, "is larger than the limit of " + format_size(kMaxFileBytes));
    }
  }
  if (std::ferror(file.get()) != 0) {
    throw InputError(path, 0, std::string("cannot be read: ") + std::strerror(errno));
  }
  std::string text = normalise_text(std::move(bytes));
  if (text.find('\0') != std::string::npos) {
    throw InputError(path, 0, "is not a text file; save it as UTF-8 text");
  }
  return text;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  // Renaming over a device or a pipe, such as /dev/stdout, would replace it.
  std::error_code ignored;
  const bool in_place = std::filesystem::is_other(path, ignored);
  const std::string draft =
      in_place ? path.string() : path.string() + "." + std::to_string(getpid()) + ".part";
  const OpenFile file(std::fopen(draft.c_str(), "wbe"));
  const bool written =
      file && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
      std::fflush(file.get()) == 0 && (in_place || std::rename(draft.c_str(), path.c_str()) == 0);
  if (!written) {
    const std::string cause = std::strerror(errno);
    if (!in_place) {
      std::remove(draft.c_str());
    }
    throw EnvironmentError(path.string() + ": cannot be written: " + cause);
  }
}

std::filesystem::path create_output_folder(const std::filesystem::path& wanted) {
  namespace fs = std::filesystem;
  const fs::path base = wanted.has_filename() ? wanted : wanted.parent_path();
  for (int number = 1;; ++number) {
    // A name such as "." has no numbered form, so its siblings go by the folder's real name.
    const bool named = base.filename() != "." && base.filename() != "..";
    fs::path folder = number == 1 || named ? base : fs::weakly_canonical(base);
    if (number > 1) {
      folder += "-" + std::to_string(number);
    }
    std::error_code error;
    if (fs::create_directories(folder, error) ||
        (!error && fs::is_directory(folder) && fs::is_empty(folder))) {
      return folder;
    }
    if (std::error_code ignored; error && !fs::exists(folder, ignored)) {
      throw EnvironmentError(folder.string() + ": cannot be created: " + error.message());
    }
  }
}

}  // namespace gpufuzz

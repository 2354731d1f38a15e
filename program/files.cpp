#include "program/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "program/text.h"

namespace gpufuzz {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, FileCloser>;

/// `bytes` start with a byte order mark.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  std::u16string units(bytes.size() / 2 - 1, 0);
  std::memcpy(units.data(), bytes.data() + 2, 2 * units.size());
  if (big_endian != (std::endian::native == std::endian::big)) {
    std::ranges::transform(units, units.begin(), [](uint16_t unit) { return std::rotl(unit, 8); });
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

bool fill_file(const OpenFile& file, std::string_view content) {
  return (content.empty() ||
          std::fwrite(content.data(), 1, content.size(), file.get()) == content.size()) &&
         std::fflush(file.get()) == 0;
}

/// A file system over a network may report a full disk only here.
bool fill_and_sync(const OpenFile& file, std::string_view content) {
  return fill_file(file, content) && (fdatasync(fileno(file.get())) == 0 || errno == EINVAL);
}

/// Writes a file that gets its name only when it is whole. Not every file system can do that.
bool write_then_name(const std::filesystem::path& path, std::string_view content) {
  const auto folder = path.has_parent_path() ? path.parent_path() : ".";
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  const OpenFile file(descriptor < 0 ? nullptr : fdopen(descriptor, "wb"));
  const std::string nameless = "/proc/self/fd/" + std::to_string(descriptor);
  return file && fill_and_sync(file, content) &&
         linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

/// On failure, errno says why.
bool replace_file(const std::filesystem::path& path, std::string_view content) {
  struct stat before {};
  const bool existed = stat(path.c_str(), &before) == 0;
  if (!existed && write_then_name(path, content)) {
    return true;
  }
  const auto draft = path.parent_path() / ("." + std::to_string(gettid()) + "." +
                                           path.filename().string().substr(0, 200) + ".part");
  bool written = write_then_name(draft, content);
  if (!written) {
    const OpenFile file(std::fopen(draft.c_str(), "wbe"));
    written = file && fill_and_sync(file, content);
  }
  if (written && existed) {
    chmod(draft.c_str(), before.st_mode & ALLPERMS);
  }
  if (written && std::rename(draft.c_str(), path.c_str()) == 0) {
    return true;
  }
  const int cause = errno;
  std::remove(draft.c_str());
  errno = cause;
  return false;
}

/// Locks a folder for as long as this process lives, so that two runs which start at the same
/// moment do not both find it empty.
bool claim_if_empty(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) {
    return false;
  }
  std::error_code ignored;
  const bool taken = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (taken || !std::filesystem::is_empty(folder, ignored)) {
    close(descriptor);
    return false;
  }
  return true;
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
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(path, unknown);
  std::array<char, 1 << 16> buffer{};
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    bytes.append(buffer.data(), count);
    if (bytes.size() > kMaxFileBytes || (!unknown && size > kMaxFileBytes)) {
      throw InputError(path, 0, "is larger than the limit of " + format_size(kMaxFileBytes));
    }
  }
  if (std::ferror(file.get()) != 0) {
    throw InputError(path, 0, std::string("cannot be read: ") + std::strerror(errno));
  }
  std::string text = normalise_text(std::move(bytes));
  if (const auto null = std::ranges::find(text, '\0'); null != text.end()) {
    throw InputError(path, 1 + static_cast<int>(std::count(text.begin(), null, '\n')),
                     "is not a text file, since it holds a null byte; save it as UTF-8 text");
  }
  return text;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  bool written = false;
  if (fs::is_other(path, ignored)) {
    // Renaming over a device or a pipe, such as /dev/stdout, would replace it.
    const OpenFile file(std::fopen(path.c_str(), "wbe"));
    written = file && fill_file(file, content);
  } else {
    const fs::path linked = fs::is_symlink(path, ignored) ? fs::canonical(path, ignored) : "";
    written = replace_file(linked.empty() ? path : linked, content);
  }
  if (!written) {
    throw WriteError(path.string() + ": cannot be written: " + std::strerror(errno));
  }
}

std::filesystem::path create_output_folder(const std::filesystem::path& wanted) {
  namespace fs = std::filesystem;
  const fs::path base = wanted.has_filename() ? wanted : wanted.parent_path();
  for (int number = 1;; ++number) {
    // A name such as "." has no numbered form, so its siblings go by the folder's real name.
    const bool named = base.filename() != "." && base.filename() != "..";
    fs::path folder = number == 1 || named ? base : fs::weakly_canonical(base);
    folder += number_suffix(number);
    std::error_code error;
    fs::create_directories(folder, error);
    if (!error && claim_if_empty(folder)) {
      return folder;
    }
    if (std::error_code ignored; error && !fs::exists(folder, ignored)) {
      throw WriteError(folder.string() + ": cannot be created: " + error.message());
    }
  }
}

}  // namespace gpufuzz

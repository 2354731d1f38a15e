#include "backends/preload/races/cubin.h"

#include <elf.h>

#include <cstring>

#include "backends/preload/library/hold_kernel.h"
#include "backends/preload/races/device/layout.h"

namespace gpufuzz::races {
namespace {

std::string_view part_of(std::string_view image, uint64_t offset, uint64_t bytes) {
  return image.substr(std::min<uint64_t>(offset, image.size()), bytes);
}

/// All zeros if it lies outside the image.
template <class Value>
Value read_at(std::string_view image, uint64_t offset) {
  Value value{};
  if (const auto bytes = part_of(image, offset, sizeof value); bytes.size() == sizeof value) {
    std::memcpy(&value, bytes.data(), sizeof value);
  }
  return value;
}

unsigned architecture_of(const Elf64_Ehdr& header) {
  constexpr int kAbiOfCuda13 = 8;
  return (header.e_ident[EI_ABIVERSION] >= kAbiOfCuda13 ? header.e_flags >> 8 : header.e_flags) &
         0xff;
}

/// An instruction has 16 bytes, of which the lowest 12 bits are its opcode.
TensorCopies tensor_copies_in(std::string_view code) {
  constexpr unsigned kLoad = 0x3b4;  // UTMALDG, as is the next.
  constexpr unsigned kLoadWithDescriptor = 0x5b4;
  constexpr unsigned kStore = 0x3b5;      // UTMASTG
  constexpr unsigned kReduction = 0x3b6;  // UTMAREDG
  TensorCopies found;
  for (size_t at = 0; at < code.size(); at += 16) {
    const unsigned opcode = read_at<uint16_t>(code, at) & 0xfff;
    found.loads |= opcode == kLoad || opcode == kLoadWithDescriptor;
    found.stores |= opcode == kStore || opcode == kReduction;
  }
  return found;
}

}  // namespace

CubinFacts inspect_cubin(std::string_view image) {
  constexpr std::string_view kCodePrefix = ".text.";
  constexpr unsigned kFirstWithTensorMaps = 90;
  const auto header = read_at<Elf64_Ehdr>(image, 0);
  CubinFacts facts;
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return facts;
  }
  const auto section = [&](uint64_t index) {
    return read_at<Elf64_Shdr>(image, header.e_shoff + index * header.e_shentsize);
  };
  const Elf64_Shdr table = section(header.e_shstrndx);
  const std::string_view names = part_of(image, table.sh_offset, table.sh_size);
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr code = section(index);
    std::string_view name = part_of(names, code.sh_name, names.size());
    if (!name.starts_with(kCodePrefix)) {
      continue;
    }
    name = name.substr(0, name.find('\0')).substr(kCodePrefix.size());
    facts.is_ours |= name == preload::kHoldKernelName || name == device::kHarvestKernelName;
    if (architecture_of(header) >= kFirstWithTensorMaps) {
      const TensorCopies copies = tensor_copies_in(part_of(image, code.sh_offset, code.sh_size));
      if (copies.loads || copies.stores) {
        facts.tensor_copies.emplace(name, copies);
      }
    }
  }
  return facts;
}

}  // namespace gpufuzz::races

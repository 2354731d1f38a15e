#include "backends/preload/races/device_images.h"

asm(R"(
.pushsection .rodata
.irp name, patches, harvest
.balign 64
.globl gpufuzz_\name\()_image
.hidden gpufuzz_\name\()_image
gpufuzz_\name\()_image:
.incbin "\name\().fatbin"
.byte 0
.endr
.popsection
)");

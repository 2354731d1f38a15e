#pragma once

// What nvcc makes of the files in device/.

extern "C" const char gpufuzz_patches_image[];
extern "C" const char gpufuzz_harvest_image[];

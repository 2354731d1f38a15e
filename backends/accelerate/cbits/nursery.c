#include <Rts.h>

// GHC 9.0 crashes when it shrinks a nursery that is smaller than one of its groups of blocks, and
// Accelerate's allocations make groups of 3.
enum { kLeastBlocks = 8 };

// Does what +RTS -A does, from the next collection on, so that one worker serves every case.
void gpufuzz_set_nursery(StgWord bytes) {
  const StgWord blocks = bytes < kLeastBlocks * BLOCK_SIZE ? kLeastBlocks : bytes / BLOCK_SIZE;
  RtsFlags.GcFlags.minAllocAreaSize = blocks;
  large_alloc_lim = blocks * BLOCK_SIZE_W;
}

-- | Takes the place of the GPU in a build without one.
module Ptx (openPtx) where

import Device (Device)

openPtx :: IO Device
openPtx = errorWithoutStackTrace "gpufuzz-accelerate was built without its ptx flag"

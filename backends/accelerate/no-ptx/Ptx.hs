-- | Takes the place of the GPU in a build without one.
module Ptx (openPtx, standInForClang) where

import Device (Device)

openPtx :: IO Device
openPtx = errorWithoutStackTrace "gpufuzz-accelerate was built without its ptx flag"

standInForClang :: IO ()
standInForClang = pure ()

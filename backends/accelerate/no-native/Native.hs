-- | Takes the place of the CPU back end in a build without it.
module Native (openNative) where

import Device (Device)

openNative :: IO Device
openNative = errorWithoutStackTrace "gpufuzz-accelerate was built without its native flag"

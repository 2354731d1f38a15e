-- | The stress for the CPU back end. Exported programs quote it.
module Collector (collectAndOverwrite) where

import Control.Concurrent (threadDelay)
import Control.Monad (forM_, replicateM)
import Foreign (fillBytes, mallocForeignPtrBytes, withForeignPtr)
import System.Mem (performGC)

-- Frees the arrays that nothing refers to, and reuses their memory as any other thread might.
collectAndOverwrite :: IO ()
collectAndOverwrite = do
  performGC
  blocks <- replicateM 1024 (mallocForeignPtrBytes 4000)
  forM_ blocks (`withForeignPtr` \block -> fillBytes block 0x5a 4000)
  threadDelay 200

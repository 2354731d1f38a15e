{-# LANGUAGE CPP #-}

-- | Accelerate's LLVM back end for the CPU.
module Native (openNative) where

import Collector
import Control.Concurrent (forkIOWithUnmask, killThread)
import Control.Exception (bracket, evaluate)
import Control.Monad (forever)
import Data.Aeson ((.=))
import Data.Array.Accelerate.LLVM.Native (run, run1, runN)
import Data.IORef
import Data.Text (Text)
import Device
import Host
import Program
import Toolchain

openNative :: IO Device
openNative = do
  clang <- takeOverToolchain []
  let checkToolchain = probe run1 "a clang that can compile and link a shared library"
  checkToolchain
  pure
    interpreter
      { versions =
          ["accelerate-llvm-native" .= (VERSION_accelerate_llvm_native :: Text), "clang" .= clang],
        compile = evaluate . run1,
        compileSeveral = evaluate . runN,
        compileAndRun = evaluate . run,
        stressed = runStressed,
        checkUsable = checkToolchain
      }

-- | There are no launches to count, so any @collect@ stands for collections all through the run.
-- They also go on while a kernel runs, because that is a safe foreign call.
runStressed :: Stress -> (Filler -> IO r) -> IO (r, Outcome)
runStressed Stress {..} action = do
  count <- newIORef 0
  let collector = forever (modifyIORef' count (+ 1) >> collectAndOverwrite)
      whileCollecting
        | null collections = id
        | otherwise = bracket (forkIOWithUnmask (\unmask -> unmask collector)) killThread . const
  value <- whileCollecting (action copyIn)
  (value,) . (`Outcome` Nothing) <$> readIORef count

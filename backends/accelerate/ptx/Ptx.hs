{-# LANGUAGE CPP #-}

-- | Accelerate on a GPU, under stress.
module Ptx (openPtx) where

import Control.Concurrent (forkIOWithUnmask, killThread, withMVar, yield)
import Control.Exception (bracket, evaluate, finally)
import Control.Monad (forever, unless, void, when)
import Data.Aeson ((.=))
import Data.Array.Accelerate.Array.Data (SingleArrayDict (..), singleArrayDict)
import qualified Data.Array.Accelerate.Array.Remote.LRU as Table
import Data.Array.Accelerate.Array.Unique (uniqueArrayData)
import Data.Array.Accelerate.LLVM.PTX
import Data.Array.Accelerate.LLVM.PTX.Foreign (Context (..), PTX (..))
import Data.Array.Accelerate.LLVM.State (evalLLVM)
import Data.Array.Accelerate.Lifetime (addFinalizer)
import Data.ByteString.Unsafe (unsafeUseAsCString)
import Data.IORef
import Data.Text (Text)
import DefaultTarget
import Device
import Foreign (ptrToWordPtr)
import Foreign.C (CChar)
import qualified Foreign.CUDA.Driver as CUDA
import Host
import Preload
import Program
import System.Environment (lookupEnv, setEnv)
import Toolchain

openPtx :: IO Device
openPtx = do
  -- Every kernel gets a stream, and streams that share a hardware queue are held together.
  let queues = "CUDA_DEVICE_MAX_CONNECTIONS"
  lookupEnv queues >>= maybe (setEnv queues "32") (const (pure ()))
  CUDA.initialise []
  clang <- takeOverToolchain ["ptxas"]
  preload <- findPreload
  target <- defaultTarget
  -- Keeps the driver from unmapping its page of small blocks after every run.
  _ <- CUDA.mallocArray 1 :: IO (CUDA.DevicePtr CChar)
  let checkToolchain =
        probe (run1With target) $
          "ptxas, nvlink, and a clang that has clang-nvlink-wrapper "
            <> "and can read the Toolkit's libdevice"
  checkToolchain
  (free, _) <- CUDA.getMemInfo
  driver <- CUDA.driverVersion
  pure
    Device
      { declared = ["free_memory" .= free],
        versions =
          [ "accelerate-llvm-ptx" .= (VERSION_accelerate_llvm_ptx :: Text),
            "clang" .= clang,
            "driver" .= (show (driver `div` 1000) <> "." <> show (driver `mod` 1000 `div` 10)),
            "gpu" .= CUDA.deviceName (deviceProperties (ptxContext target))
          ],
        compile = evaluate . run1With target,
        compileSeveral = evaluate . runN,
        compileAndRun = evaluate . run,
        compileDiscarded = \function -> do
          launch <- evaluate (run1AsyncWith target function)
          -- This waits for the launches, and not for the kernels.
          pure (\arrays -> void (launch arrays >>= wait)),
        stressed = runStressed target preload,
        bytesInUse = Just . fromIntegral . uncurry subtract <$> CUDA.getMemInfo,
        checkUsable = CUDA.sync >> checkToolchain
      }

runStressed :: PTX -> Preload -> Stress -> (Filler -> IO r) -> IO (r, Outcome)
runStressed target preload Stress {..} action = do
  forgetEarlierRuns target
  owner <- Owner <$> newIORef [] <*> newIORef Nothing
  count <- newIORef 0
  first <- launches preload
  let made = (\now -> fromIntegral (now - first)) <$> launches preload
      whileCollecting
        | null collections = id
        | otherwise = bracket startCollector killThread . const
      startCollector =
        forkIOWithUnmask (\unmask -> unmask (collector target made collections count))
  mapM_ (\(launch, time) -> stall preload (fromIntegral launch) (fromIntegral time)) stalls
  value <- whileCollecting (action (upload target preload owner)) `finally` endLoans preload owner
  outcome <- Outcome <$> readIORef count <*> readIORef (misused owner)
  pure (value, outcome)

-- | Collects after the chosen launches. Between any two, Accelerate takes a stream from its
-- reservoir, so holding that lock makes the launching thread wait at the same place in every run.
collector :: PTX -> IO Int -> [Maybe Int] -> IORef Int -> IO ()
collector target made chosen count = do
  seen <- newIORef 0
  forever . withMVar (ptxStreamReservoir target) $ \_ -> do
    yield
    (before, now) <- (,) <$> readIORef seen <*> made
    writeIORef seen now
    when (or [maybe True (== launch) choice | launch <- [before .. now - 1], choice <- chosen]) $
      modifyIORef' count (+ 1) >> collectGarbage

-- | Lends device memory to Accelerate for the length of a run.
data Owner = Owner {lent :: IORef [CUDA.DevicePtr CChar], misused :: IORef (Maybe Name)}

addressOf :: Num address => CUDA.DevicePtr a -> address
addressOf = fromIntegral . ptrToWordPtr . CUDA.useDevicePtr

-- | The only sign that Accelerate has finished with an external block is its host array's death.
upload :: PTX -> Preload -> Owner -> Filler
upload target preload Owner {..} input storage@(Storage single buffer bytes) source
  | external input,
    bytes > 0,
    SingleArrayDict <- singleArrayDict single = do
    -- If the program returns this very array, Accelerate hands back the host's copy.
    copyIn input storage source
    block <- CUDA.mallocArray bytes
    modifyIORef lent (block :)
    unsafeUseAsCString source $ \from -> CUDA.pokeArray bytes from block
    lend preload (addressOf block) (fromIntegral bytes)
    evalLLVM target $
      Table.insertUnmanaged (ptxMemoryTable target) single buffer (CUDA.castDevPtr block)
    addFinalizer (uniqueArrayData buffer) $ do
      -- A later run may have been given the same address.
      over <- null <$> readIORef lent
      unless over $ do
        inUse <- takeBack preload (addressOf block)
        when inUse (writeIORef misused (Just (inputName input)))
  | otherwise = copyIn input storage source

endLoans :: Preload -> Owner -> IO ()
endLoans preload Owner {..} = do
  CUDA.sync
  blocks <- atomicModifyIORef' lent ([],)
  mapM_ (\block -> takeBack preload (addressOf block) >> CUDA.free block) blocks

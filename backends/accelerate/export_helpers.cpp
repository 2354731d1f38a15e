#include "backends/accelerate/export_helpers.h"

#include "backends/export/quoting.h"

namespace gpufuzz::accelerate {
namespace {

/// What only exports need, in the form of Idioms.hs.
constexpr const char* kHelpers = R"(
-- The elements that differ from the expected ones by more than rounding can.
wrong :: (P.Real e, Show e) => String -> [e] -> [e] -> [Double] -> [String]
wrong name actual expected radii =
  [ name P.++ "[" P.++ show i P.++ "] is " P.++ show a P.++ ", expected " P.++ show b
  | (i, a, b, radius) <- Data.List.zip4 [0 :: Int ..] actual expected (radii P.++ repeat 0)
  , a P./= b, radius P.< 1/0, abs (P.toRational a - P.toRational b) P.> P.toRational radius ]

-- Collects garbage after some launches. Accelerate takes this lock between any two.
collectAfter :: (Word64 -> Bool) -> PTX -> Word64 -> Word64 -> IO ()
collectAfter chosen ptx first seen = do
  made <- withMVar (ptxStreamReservoir ptx) $ \_ -> do
    yield
    made <- P.subtract first <$> launches
    sequence_ [collectGarbage | P.any (chosen . P.pred) [seen + 1 .. made]]
    pure made
  collectAfter chosen ptx first made

launches :: IO Word64
launches = dlsym Default "gpufuzz_launches" >>= callLaunches
foreign import ccall unsafe "dynamic" callLaunches :: FunPtr (IO Word64) -> IO Word64

-- Makes a launch or copy, counted from now, start some microseconds late, as a busy GPU may.
stall :: Word32 -> Word32 -> IO ()
stall launch time = dlsym Default "gpufuzz_stall" >>= \f -> callStall f launch time
foreign import ccall unsafe "dynamic"
  callStall :: FunPtr (Word32 -> Word32 -> IO ()) -> Word32 -> Word32 -> IO ()

-- Caps the device's memory, and fills fresh blocks with a marker. 0 switches either off.
stressMemory :: Word64 -> Word32 -> IO ()
stressMemory cap marker = dlsym Default "gpufuzz_memory" >>= \f -> callMemory f cap marker
foreign import ccall unsafe "dynamic"
  callMemory :: FunPtr (Word64 -> Word32 -> IO ()) -> Word64 -> Word32 -> IO ()

-- Puts an array into device memory of our own, which we take back when the array has died.
lent :: forall sh e. (Shape sh, Elt e) => PTX -> IORef [String] -> Array sh e -> IO (Array sh e)
lent ptx early array@(S.Array (R.Array _ payload)) = array <$ lend (eltR @e) payload
  where
    bytes = arraySize array * bytesElt (eltR @e)
    lend :: TypeR t -> ArrayData t -> IO ()
    lend (TupRpair a _) (x, _) = lend a x
    lend (TupRsingle (SingleScalarType t)) x | SingleArrayDict <- singleArrayDict t = do
      block <- CUDA.mallocArray bytes :: IO (CUDA.DevicePtr Word8)
      withUniqueArrayPtr x $ \from -> CUDA.pokeArray bytes (castPtr from) block
      let address = P.fromIntegral (ptrToWordPtr (CUDA.useDevicePtr block))
      dlsym Default "gpufuzz_lend" >>= \f -> callLend f address (P.fromIntegral bytes)
      evalLLVM ptx (insertUnmanaged (ptxMemoryTable ptx) t x (CUDA.castDevPtr block))
      addFinalizer (uniqueArrayData x) $ do
        inUse <- dlsym Default "gpufuzz_take_back" >>= \f -> callTakeBack f address
        modifyIORef early (["an array died while a queued kernel used it" | inUse P./= 0] P.++)
foreign import ccall unsafe "dynamic"
  callLend :: FunPtr (Word64 -> Word64 -> IO ()) -> Word64 -> Word64 -> IO ()
foreign import ccall unsafe "dynamic"
  callTakeBack :: FunPtr (Word64 -> IO Word32) -> Word64 -> IO Word32
)";

constexpr const char* kImports = R"(import Control.Exception (evaluate)
import Control.Monad (foldM, forM, forever)
import Data.Array.Accelerate as A
import Data.Array.Accelerate.Data.Bits as A
import Data.List (zip4)
import Prelude as P
)";

constexpr const char* kTestImports = R"(import Data.Array.Accelerate.Test.NoFib.Base (RunN)
import Test.Tasty (TestTree)
import Test.Tasty.HUnit (testCase, (@?=))
)";

constexpr const char* kNativeImports = R"(import Control.Concurrent
import Control.Monad (forM_, replicateM)
import Data.Array.Accelerate.LLVM.Native (run, run1, runN)
import Foreign (fillBytes, mallocForeignPtrBytes, withForeignPtr)
import System.Mem (performGC)
)";

constexpr const char* kGpuImports = R"(import Control.Concurrent
import Control.Monad.Reader (ask)
import Data.Array.Accelerate.Array.Remote.LRU (insertUnmanaged, reclaim)
import Data.Array.Accelerate.LLVM.PTX
import Data.Array.Accelerate.LLVM.PTX.Foreign (Context (..), ForeignAcc (..), PTX (..), liftIO, newFull)
import Data.Array.Accelerate.LLVM.State (evalLLVM)
import Data.Array.Accelerate.Lifetime (addFinalizer, unsafeGetValue)
import Foreign (FunPtr, ptrToWordPtr)
import qualified Foreign.CUDA.Driver as CUDA
import qualified Foreign.CUDA.Driver.Stream as Stream
import System.Environment (setEnv)
import System.Mem (performGC)
import System.Posix.DynamicLinker (DL (Default), dlsym)
)";

constexpr const char* kLendingImports =
    R"(import Data.Array.Accelerate.Array.Data (ArrayData, SingleArrayDict (..), singleArrayDict)
import Data.Array.Accelerate.Array.Unique (UniqueArray, uniqueArrayData, withUniqueArrayPtr)
import qualified Data.Array.Accelerate.Representation.Array as R
import Data.Array.Accelerate.Representation.Elt (bytesElt)
import Data.Array.Accelerate.Representation.Type (TupR (..), TypeR)
import qualified Data.Array.Accelerate.Sugar.Array as S
import Data.Array.Accelerate.Sugar.Elt (eltR)
import Data.Array.Accelerate.Type (ScalarType (..))
import Data.IORef
import Foreign (castPtr)
)";

}  // namespace

std::string helpers_for(const std::string& code) {
  return needed_from(worker_source("accelerate", "Idioms.hs") + "\n" +
                         worker_source("accelerate", "Collector.hs") + "\n" +
                         worker_source("accelerate", "DefaultTarget.hs") + kHelpers,
                     code, {R"((?:^|\n)(\w+) ::)", "-- .*"});
}

std::string imports_for(const std::string& code, const std::string& device) {
  if (device == "nofib") {
    return std::string(kImports) + kTestImports;
  }
  const std::string text = std::string(kImports) + "import System.Exit (exitFailure)\n";
  if (device == "interpreter") {
    return text + "import Data.Array.Accelerate.Interpreter (run, run1, runN)\n";
  }
  if (device == "native") {
    return text + kNativeImports;
  }
  return text + kGpuImports + (code.find("\nlent ::") == std::string::npos ? "" : kLendingImports);
}

}  // namespace gpufuzz::accelerate

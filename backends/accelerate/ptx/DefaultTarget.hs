-- | Exported programs quote the paragraphs of this module, as they do those of Idioms.hs.
module DefaultTarget (defaultTarget, forgetEarlierRuns, collectGarbage) where

import Control.Concurrent (modifyMVar_, newEmptyMVar, putMVar, takeMVar, yield)
import Control.Exception (evaluate)
import Control.Monad.Reader (ask)
import Data.Array.Accelerate as A
import Data.Array.Accelerate.Array.Remote.LRU (reclaim)
import Data.Array.Accelerate.LLVM.PTX
import Data.Array.Accelerate.LLVM.PTX.Foreign (Context (..), ForeignAcc (..), PTX (..), liftIO, newFull)
import Data.Array.Accelerate.LLVM.State (evalLLVM)
import Data.Array.Accelerate.Lifetime (unsafeGetValue)
import qualified Foreign.CUDA.Driver as CUDA
import qualified Foreign.CUDA.Driver.Stream as Stream
import System.Environment (setEnv)
import System.Mem (performGC)
import Prelude as P

-- The context that run and runN use, on the first GPU. Accelerate shows it only to foreign code.
defaultTarget :: IO PTX
defaultTarget = do
  setEnv "ACCELERATE_LLVM_PTX_DEVICES" "[0]"
  seen <- newEmptyMVar
  let look = ForeignAcc "look" (\nothing -> ask >>= liftIO . putMVar seen >> newFull nothing)
  () <- evaluate (run (foreignAcc look id (use ())))
  ptx <- takeMVar seen
  ptx <$ CUDA.set (unsafeGetValue (deviceContext (ptxContext ptx)))

-- The pools of blocks and of streams are both first in, first out. Emptied, they make a run go as
-- it would in a new process, where a block that is freed is the next one to be used.
forgetEarlierRuns :: PTX -> IO ()
forgetEarlierRuns ptx = do
  -- The first collection may only end the threads that hold arrays.
  CUDA.sync >> collectGarbage >> collectGarbage
  evalLLVM ptx (reclaim (ptxMemoryTable ptx))
  modifyMVar_ (ptxStreamReservoir ptx) $ \idle -> mempty <$ mapM_ Stream.destroy idle

-- Finalizers run on a thread of their own.
collectGarbage :: IO ()
collectGarbage = performGC >> yield >> yield >> yield

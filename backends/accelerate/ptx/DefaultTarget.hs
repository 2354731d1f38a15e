-- | Exported programs quote the paragraph of this module, as they do those of Idioms.hs.
module DefaultTarget (defaultTarget) where

import Control.Concurrent (newEmptyMVar, putMVar, takeMVar)
import Control.Exception (evaluate)
import Control.Monad.Reader (ask)
import Data.Array.Accelerate as A
import Data.Array.Accelerate.LLVM.PTX
import Data.Array.Accelerate.LLVM.PTX.Foreign (Context (..), ForeignAcc (..), PTX (..), liftIO, newFull)
import Data.Array.Accelerate.Lifetime (unsafeGetValue)
import qualified Foreign.CUDA.Driver as CUDA
import System.Environment (setEnv)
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

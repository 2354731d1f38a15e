-- | What differs between the interpreter, the CPU and a GPU.
module Device (Device (..), Outcome (..), interpreter) where

import Control.Exception (evaluate)
import Data.Aeson.Types (Pair)
import Data.Array.Accelerate (Acc, Arrays)
import Data.Array.Accelerate.Interpreter (Afunction, AfunctionR, run, run1, runN)
import Host (Filler, copyIn)
import Program (Name, Stress)

-- | What was seen of a run besides its outputs.
data Outcome = Outcome {collected :: Int, freedEarly :: Maybe Name}

data Device = Device
  { -- | What it declares besides its part of declaration.json.
    declared :: [Pair],
    versions :: [Pair],
    compile :: forall a b. (Arrays a, Arrays b) => (Acc a -> Acc b) -> IO (a -> b),
    compileSeveral :: forall f. Afunction f => f -> IO (AfunctionR f),
    compileAndRun :: forall b. Arrays b => Acc b -> IO b,
    -- | The action launches the function, and never looks at its result.
    compileDiscarded :: forall a b. (Arrays a, Arrays b) => (Acc a -> Acc b) -> IO (a -> IO ()),
    -- | Does a run under the stress, and leaves the device idle.
    stressed :: forall r. Stress -> (Filler -> IO r) -> IO (r, Outcome),
    -- | Under a cap, the bytes that count against it. This neither waits nor collects.
    bytesInUse :: IO (Maybe Int),
    -- | Throws if the device or the toolchain no longer works.
    checkUsable :: IO ()
  }

interpreter :: Device
interpreter =
  Device
    { declared = [],
      versions = [],
      compile = pure . run1,
      compileSeveral = pure . runN,
      compileAndRun = evaluate . run,
      compileDiscarded = \_ -> pure (\_ -> pure ()),
      stressed = \_ action -> (,Outcome 0 Nothing) <$> action copyIn,
      bytesInUse = pure Nothing,
      checkUsable = pure ()
    }

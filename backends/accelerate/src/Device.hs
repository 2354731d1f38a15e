-- | What differs between the interpreter and a GPU.
module Device (Device (..), Outcome (..), interpreter) where

import Data.Aeson.Types (Pair, (.=))
import Data.Array.Accelerate (Acc, Arrays)
import qualified Data.Array.Accelerate.Interpreter as Interpreter
import Data.Text (Text)
import Host (Filler, copyIn)
import Program (Name, Stress)

-- | What was seen of a run besides its outputs.
data Outcome = Outcome {collected :: Int, freedEarly :: Maybe Name}

data Device = Device
  { -- | Its part of the declaration.
    declared :: [Pair],
    versions :: [Pair],
    hints, modes :: [Text],
    compile :: forall a b. (Arrays a, Arrays b) => (Acc a -> Acc b) -> IO (a -> b),
    -- | The action launches the function, and never looks at its result.
    compileDiscarded :: forall a b. (Arrays a, Arrays b) => (Acc a -> Acc b) -> IO (a -> IO ()),
    -- | Does a run under the stress, and leaves the device idle.
    stressed :: forall r. Stress -> (Filler -> IO r) -> IO (r, Outcome),
    -- | Throws if an error has left the device unusable.
    checkUsable :: IO ()
  }

interpreter :: Device
interpreter =
  Device
    { declared = ["run_seconds" .= (600 :: Int)],
      versions = [],
      hints = [],
      modes = [],
      compile = pure . Interpreter.run1,
      compileDiscarded = \_ -> pure (\_ -> pure ()),
      stressed = \_ run -> (,Outcome 0 Nothing) <$> run copyIn,
      checkUsable = pure ()
    }

{-# LANGUAGE CPP #-}

-- | The gpufuzz worker for Accelerate.
module Main (main) where

import Control.Concurrent (myThreadId, throwTo)
import Control.Exception (SomeException, bracket_, displayException, evaluate, finally, try)
import Control.Monad (forM)
import Data.Aeson (Value, object, (.=))
import qualified Data.Aeson.Key as Key
import Data.Aeson.Types (Pair)
import Data.ByteString (ByteString)
import Data.List (isInfixOf)
import Data.Maybe (fromMaybe, isJust)
import Data.Text (Text)
import Data.Version (showVersion)
import Device
import GHC.Conc (getUncaughtExceptionHandler, setUncaughtExceptionHandler)
import GHC.Stats (gcs, getRTSStats)
import Host
import Lower
import Ops (opNames)
import Program
import Protocol
import Ptx (openPtx, standInForClang)
import System.Environment (lookupEnv)
import System.Info (fullCompilerVersion)
import System.Mem (performMinorGC)

foreign import ccall unsafe "gpufuzz_set_nursery" setNursery :: Word -> IO ()

-- | A program, ready to run on a payload.
data Compiled = Compiled Program (Filler -> ByteString -> IO [ByteString])

main :: IO ()
main = standInForClang >> hearingOtherThreads work

-- | Accelerate waits for threads of its own, and does not notice if one of them fails.
hearingOtherThreads :: IO () -> IO ()
hearingOtherThreads action = do
  usual <- getUncaughtExceptionHandler
  setUncaughtExceptionHandler . throwTo =<< myThreadId
  action `finally` setUncaughtExceptionHandler usual

work :: IO ()
work = do
  channel <- open
  Just (Start name, _) <- receive channel
  try (if name == "ptx" then openPtx else pure interpreter) >>= \case
    Left problem -> do
      text <- describe problem
      send channel (message "unavailable" ["message" .= text]) []
    Right device -> do
      revision <- lookupEnv "GPUFUZZ_ACCELERATE_REVISION"
      send channel (hello name device revision) []
      serve channel device Nothing

message :: Text -> [Pair] -> Value
message kind = object . (("type" .= kind) :)

hello :: Text -> Device -> Maybe String -> Value
hello name Device {..} revision =
  message "hello" $
    declared
      <> [ "protocol" .= (1 :: Int),
           "name" .= ("accelerate:" <> name),
           "versions" .= object (ours <> versions <> ["revision" .= r | Just r <- [revision]]),
           "dtypes" .= dtypes,
           "ops" .= object [Key.fromText op .= dtypes | op <- opNames],
           "loops" .= True,
           "lazy" .= True,
           "hints" .= ("fused" : hints),
           "stress" .= (["tiny-nursery", "lazy-gc"] <> modes),
           -- Fast-math is on by default, and the simplifier rewrites arithmetic on either device.
           "fast_math" .= True,
           "reassociates" .= True
         ]
  where
    dtypes = ["bool", "u8", "i32", "u32", "i64", "f32", "f64"] :: [Text]
    ours = ["accelerate" .= (VERSION_accelerate :: Text), "ghc" .= showVersion fullCompilerVersion]

serve :: Channel -> Device -> Maybe (Compiled, Stress) -> IO ()
serve channel device prepared =
  receive channel >>= \case
    Just (Prepare number program stress, _) -> do
      compiled <- answer number $ case prepared of
        Just (same@(Compiled known _), _) | known == program -> pure same
        _ -> build device program
      mapM_ (\_ -> send channel (message "prepared" ["id" .= number]) []) compiled
      serve channel device ((,stress) <$> compiled)
    Just (Run number, payload) -> do
      done <- answer number (maybe (fail "no program is prepared") (run device payload) prepared)
      mapM_ (\(arrays, seen) -> send channel (message "done" (("id" .= number) : seen)) arrays) done
      serve channel device prepared
    _ -> pure ()
  where
    -- If the action fails, this replies for it.
    answer :: Int -> IO a -> IO (Maybe a)
    answer number action =
      try action >>= \case
        Right value -> pure (Just value)
        Left problem -> do
          checkUsable device
          text <- describe problem
          let full = any (`isInfixOf` text) ["memory exhausted", "out of memory"]
              kind = if full then "out-of-memory" else "rejected"
          Nothing <$ send channel (message kind ["id" .= number, "message" .= text]) []

-- | One line, without Accelerate's request for a bug report. Showing an error can raise another.
describe :: SomeException -> IO String
describe problem = try (evaluate (length text)) >>= either unshowable (const (pure text))
  where
    text = unwords . concatMap words . filter (not . isInfixOf "***") . lines $ whole
    whole = displayException problem
    unshowable (_ :: SomeException) = pure "a tool that Accelerate runs has failed; see the log"

-- | What no output needs is launched first, as a run of its own whose result is discarded.
build :: Device -> Program -> IO Compiled
build device program = case (lower unwanted, lower wanted) of
  (Function side _ sideFunction, Function from to mainFunction) -> do
    launch <-
      if null (outputs unwanted)
        then pure (\_ -> pure ())
        else compileDiscarded device sideFunction
    function <- compile device mainFunction
    pure . Compiled program $ \fill payload -> do
      made <- forM used $ \input -> (,) input <$> makeInput fill payload input
      let argumentsOf part = [array | (input, array) <- made, input `elem` inputs part]
      arguments <- evaluate (tupleOf from (argumentsOf wanted))
      launch (tupleOf side (argumentsOf unwanted))
      readOutputs to =<< evaluate (function arguments)
  where
    wanted = restrictTo (outputs program) program
    unwanted = restrictTo (discarded program) program
    used = inputs (restrictTo (outputs wanted <> outputs unwanted) program)

run :: Device -> ByteString -> (Compiled, Stress) -> IO ([ByteString], [Pair])
run device payload (Compiled _ execute, stress@Stress {..}) = do
  ((arrays, count), Outcome {..}) <- stressed device stress $ \fill -> withNursery $ do
    before <- gcs <$> getRTSStats
    arrays <- execute fill payload
    after <- gcs <$> getRTSStats
    pure (arrays, fromIntegral (after - before))
  let natural = max 0 (count - collected)
      effects =
        ["early-release" .= collected]
          <> ["tiny-nursery" .= natural | isJust nursery]
          <> ["lazy-gc" .= fromEnum (natural == 0) | lazyCollector]
  pure (arrays, ("stress" .= object effects) : ["early_free" .= name | Just name <- [freedEarly]])
  where
    withNursery = bracket_ (resize wanted) (resize usual)
    wanted = fromMaybe (if lazyCollector then 64 * usual else usual) nursery
    usual = 1024 * 1024
    resize bytes = setNursery (fromIntegral (bytes :: Int)) >> performMinorGC

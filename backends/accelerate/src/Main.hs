{-# LANGUAGE CPP #-}
{-# LANGUAGE TemplateHaskell #-}

-- | The gpufuzz worker for Accelerate.
module Main (main) where

import Calls
import Control.Concurrent (myThreadId, throwTo)
import Control.Exception (SomeException, bracket_, displayException, finally, toException, try)
import Control.Monad (when)
import Data.Aeson (Object, Value (Object), eitherDecodeStrict, object, (.=))
import qualified Data.Aeson.KeyMap as KeyMap
import Data.Aeson.Types (Pair)
import Data.ByteString (ByteString)
import Data.FileEmbed (embedFile, makeRelativeToProject)
import Data.IORef
import Data.List (isInfixOf, isPrefixOf)
import Data.Map (Map, (!))
import Data.Maybe (fromMaybe, isJust)
import Data.Text (Text)
import Data.Version (showVersion)
import Device
import GHC.Conc (getUncaughtExceptionHandler, setUncaughtExceptionHandler)
import GHC.Stats (gcs, getRTSStats)
import Native
import Program
import Protocol
import Ptx
import System.Environment (lookupEnv)
import System.IO (hPutStrLn, stderr)
import System.Info (fullCompilerVersion)
import System.Mem (performMinorGC)
import Toolchain (BrokenToolchain, takeToolError)

foreign import ccall unsafe "gpufuzz_set_nursery" setNursery :: Word -> IO ()

-- | A program, ready to run on a payload.
data Compiled = Compiled Program Executable

main :: IO ()
main = hearingOtherThreads work

-- | Accelerate waits for threads of its own, and does not notice if one of them fails.
hearingOtherThreads :: IO () -> IO ()
hearingOtherThreads action = do
  usual <- getUncaughtExceptionHandler
  setUncaughtExceptionHandler . throwTo =<< myThreadId
  action `finally` setUncaughtExceptionHandler usual

work :: IO ()
work = do
  channel <- open
  Just (Start asked, _) <- receive channel
  let name = if asked `elem` ["ptx", "native"] then asked else "interpreter"
  try (openDevice name) >>= \case
    Left problem -> sayUnavailable channel problem
    Right device -> do
      revision <- lookupEnv "GPUFUZZ_ACCELERATE_REVISION"
      send channel (hello name device revision) []
      serve channel device Nothing

sayUnavailable :: Channel -> SomeException -> IO ()
sayUnavailable channel problem = do
  text <- describe problem
  send channel (message "unavailable" ["message" .= text]) []

openDevice :: Text -> IO Device
openDevice = \case
  "ptx" -> openPtx
  "native" -> openNative
  _ -> pure interpreter

message :: Text -> [Pair] -> Value
message kind = object . (("type" .= kind) :)

hello :: Text -> Device -> Maybe String -> Value
hello name Device {..} revision =
  Object (KeyMap.fromList (("versions" .= object seen) : declared) <> parts ! name <> parts ! "common")
  where
    parts :: Map Text Object
    parts = either error id (eitherDecodeStrict $(makeRelativeToProject "declaration.json" >>= embedFile))
    seen =
      ["accelerate" .= (VERSION_accelerate :: Text), "ghc" .= showVersion fullCompilerVersion]
        <> versions
        <> ["revision" .= r | Just r <- [revision]]

serve :: Channel -> Device -> Maybe (Compiled, Stress) -> IO ()
serve channel device prepared =
  receive channel >>= \case
    Just (Prepare number program stress, _) -> do
      compiled <- answer number $ \_ -> case prepared of
        Just (same@(Compiled known _), _) | known == program -> pure same
        _ -> Compiled program <$> build device program
      mapM_ (\_ -> send channel (message "prepared" ["id" .= number]) []) compiled
      serve channel device ((,stress) <$> compiled)
    Just (Run number, payload) -> do
      done <- answer number $ \note ->
        maybe (fail "no program is prepared") (run device note payload) prepared
      mapM_ (\(arrays, seen) -> send channel (message "done" (("id" .= number) : seen)) arrays) done
      serve channel device prepared
    _ -> pure ()
  where
    -- If the action fails, this replies for it, with the sizes of memory that the action has noted.
    answer :: Int -> ((Int -> IO ()) -> IO a) -> IO (Maybe a)
    answer number action = do
      noted <- newIORef []
      try (action (\bytes -> modifyIORef' noted (bytes :))) >>= \case
        Right value -> pure (Just value)
        Left problem -> do
          text <- takeToolError >>= maybe (describe problem) (pure . ("a kernel does not compile: " <>))
          memory <- reverse <$> readIORef noted
          let reply kind more = message kind (["id" .= number, "message" .= text] <> more)
          if any (`isInfixOf` text) ["memory exhausted", "out of memory"]
            then send channel (reply "out-of-memory" ["memory" .= memory]) []
            else
              try (checkUsable device) >>= \case
                Left (broken :: BrokenToolchain) -> sayUnavailable channel (toException broken)
                Right () -> send channel (reply "rejected" []) []
          pure Nothing

-- | One line, without Accelerate's request for a bug report, and without the call stack, which
-- differs from build to build. The log gets all of it.
describe :: SomeException -> IO String
describe problem = text <$ hPutStrLn stderr whole
  where
    text = unwords . concatMap words . filter (not . isInfixOf "***") $ beforeStack
    beforeStack = takeWhile (not . isPrefixOf "CallStack") (lines whole)
    whole = displayException problem

run :: Device -> (Int -> IO ()) -> ByteString -> (Compiled, Stress) -> IO ([ByteString], [Pair])
run device note payload (Compiled _ execute, stress@Stress {..}) = do
  ((arrays, count), Outcome {..}) <- stressed device stress $ \fill -> withNursery $ do
    before <- gcs <$> getRTSStats
    arrays <- execute fill (when (isJust cap) (bytesInUse device >>= mapM_ note)) payload
    after <- gcs <$> getRTSStats
    pure (arrays, fromIntegral (after - before))
  let natural = max 0 (count - collected)
      effects =
        ["early-release" .= collected]
          <> ["tiny-nursery" .= natural | isJust nursery]
          <> ["lazy-gc" .= fromEnum (natural == 0) | lazyCollector]
  pure (arrays, ("stress" .= object effects) : ["early_free" .= name | Just name <- [freedEarly]])
  where
    withNursery = bracket_ (resize (fromMaybe unstressed nursery)) (resize usual)
    -- A collection that the case has not asked for would be stress that no reducer can remove.
    -- Only a cap needs them, because there the question is whether GHC's usual ones suffice.
    unstressed
      | isJust cap = if lazyCollector then 64 * usual else usual
      | otherwise = 512 * usual
    usual = 1024 * 1024
    resize bytes = setNursery (fromIntegral (bytes :: Int)) >> performMinorGC

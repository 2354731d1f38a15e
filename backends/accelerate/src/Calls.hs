-- | The ways to hand a program to Accelerate.
module Calls (Executable, build) where

import Control.Exception (evaluate)
import Control.Monad (foldM, forM, void, (>=>))
import Data.Array.Accelerate (Acc, Arrays)
import Data.Array.Accelerate.Interpreter (Afunction, AfunctionR)
import Data.ByteString (ByteString)
import Data.List (partition)
import Data.Map.Strict (Map, (!))
import qualified Data.Map.Strict as Map
import Device
import Host
import Lower
import Program
import Stages
import Term

-- | Runs a program on a payload. It does the action after each pass of a loop on the host.
type Executable = Filler -> IO () -> ByteString -> IO [ByteString]

type Named = Map Name HostArray

-- | What no output needs is launched first, as a run of its own whose result is discarded.
build :: Device -> Program -> IO Executable
build device program = do
  launch <- if null (outputs unwanted) then pure (\_ -> pure ()) else discarding device unwanted
  function <- if call program == Steps then inSteps device wanted else const <$> atOnce device wanted
  pure $ \fill afterPass payload -> do
    arrays <- Map.fromList <$> forM used (\input -> (inputName input,) <$> makeInput fill payload input)
    arguments <- argumentsFor (inputs wanted) arrays
    launch =<< argumentsFor (inputs unwanted) arrays
    mapM bytesOf =<< function afterPass arguments
  where
    wanted = restrictTo (outputs program) program
    unwanted = restrictTo (discarded program) program
    used = inputs (restrictTo (outputs wanted <> outputs unwanted) program)

-- | Strict, so that the list keeps no other array alive.
select :: [Name] -> Named -> IO [HostArray]
select names arrays = mapM (evaluate . (arrays !)) names

argumentsFor :: [Input] -> Named -> IO [HostArray]
argumentsFor = select . map inputName

discarding :: Device -> Program -> IO ([HostArray] -> IO ())
discarding device program = case lower program of
  Function _ term -> withTuple (map inputType (inputs program)) $ \from ->
    (. tupleOf from) <$> compileDiscarded device (term . unpack from)

-- | A term that holds arrays is new in each run, but its kernels are in the cache by then.
atOnce :: Device -> Program -> IO ([HostArray] -> IO [HostArray])
atOnce device program = case lower program of
  Function to term ->
    let holding arrays arguments =
          let terms = Map.fromList (zip (map inputName (held <> passed)) (map embed arrays <> arguments))
           in term (map ((terms !) . inputName) (inputs program))
        compileAs how arrays =
          fmap (arraysIn to) <$$> caller device how (map inputType passed) (holding arrays)
     in if null held && call program /= NoArguments
          then compileAs (call program) []
          else do
            blanks <- mapM (makeInput (\_ _ _ -> pure ()) mempty) held
            void (compileAs OneArgument blanks)
            pure $ \arrays -> do
              let named = Map.fromList (zip (map inputName (inputs program)) arrays)
              arguments <- argumentsFor passed named
              function <- compileAs (call program) =<< argumentsFor held named
              function arguments
  where
    (held, passed) = partition (\input -> embedded input || call program == NoArguments) (inputs program)
    (<$$>) = fmap . fmap

caller :: Arrays b => Device -> Call -> [Type] -> ([Term] -> Acc b) -> IO ([HostArray] -> IO b)
caller device how types term = case how of
  NoArguments -> pure (\_ -> compileAndRun device (term []))
  SeveralArguments
    | not (null types),
      Curried function applyTo <- curried term types ->
      (\compiled -> evaluate . applyTo compiled) <$> compileSeveral device (function [])
  _ -> withTuple types $ \from -> do
    compiled <- compile device (term . unpack from)
    pure (evaluate . tupleOf from >=> evaluate . compiled)

-- | A function that takes its further arrays one by one, and the way to call it once compiled.
data Curried b = forall f. Afunction f => Curried ([Term] -> f) (AfunctionR f -> [HostArray] -> b)

curried :: Arrays b => ([Term] -> Acc b) -> [Type] -> Curried b
curried term [] = Curried term const
curried term (first : others) = withType first $ \element sizes -> case curried term others of
  Curried rest applyTo ->
    Curried
      (\earlier x -> rest (earlier <> [Term element (Of sizes x)]))
      (\compiled arrays -> applyTo (compiled (typed element sizes (head arrays))) (tail arrays))

-- | Nothing here asks for a collection, so memory is freed only if Accelerate sees to that.
inSteps :: Device -> Program -> IO (IO () -> [HostArray] -> IO [HostArray])
inSteps device program = do
  stages <- forM (stagesOf program) $ \stage -> (stage,) <$> atOnce device (part stage)
  pure $ \afterPass arrays ->
    foldM (runStage afterPass) (named (map inputName (inputs program)) arrays) stages
      >>= select (outputs program)
  where
    named names = Map.fromList . zip names
    runStage afterPass arrays (Stage {..}, function) = do
      made <- case repeated of
        Nothing -> named (outputs part) <$> (function =<< argumentsFor (inputs part) arrays)
        Just Loop {..} -> do
          fixed <- argumentsFor (drop (length parameters) (inputs part)) arrays
          let pass carried _ = (mapM evaluate =<< function (carried <> fixed)) <* afterPass
          start <- select initial arrays
          named results <$> foldM pass start [1 .. passes]
      evaluate (Map.restrictKeys (made <> arrays) kept)

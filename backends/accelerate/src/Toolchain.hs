-- | The compiler that Accelerate runs for each kernel, and the cache that it keeps the kernels in.
module Toolchain (BrokenToolchain, takeOverToolchain, probe, takeToolError) where

import Control.Exception (Exception, IOException, SomeException, bracket, bracket_, evaluate, handle, throwIO)
import Control.Monad (forM_, void, when)
import Data.Array.Accelerate (Acc, Vector)
import qualified Data.Array.Accelerate as A
import Data.Containers.ListUtils (nubOrd)
import Data.List (isInfixOf, stripPrefix, tails)
import Data.Maybe (catMaybes, fromMaybe, listToMaybe, mapMaybe)
import Data.Time (diffUTCTime, getCurrentTime, nominalDay)
import Data.Unique (hashUnique, newUnique)
import GHC.Fingerprint (fingerprintFingerprints, fingerprintString, getFileHash)
import System.Directory
import System.Environment (getEnv, getExecutablePath, lookupEnv, setEnv)
import System.FilePath (takeFileName, (<.>), (</>))
import System.IO (readFile')
import System.Posix.Files (ownerModes, setFileMode)
import System.Posix.Process (getProcessID)
import System.Posix.Temp (mkdtemp)
import System.Process (readProcess)

chosenClang, realClang, cacheHome :: String
chosenClang = "ACCELERATE_LLVM_CLANG_PATH"
realClang = "GPUFUZZ_REAL_CLANG"
cacheHome = "XDG_CACHE_HOME"

-- | Takes the further tools that shape a kernel, and returns the first line of clang's version.
-- Throws if there is no clang.
takeOverToolchain :: [String] -> IO String
takeOverToolchain tools = do
  clang <- fromMaybe "clang" <$> lookupEnv chosenClang
  others <- catMaybes <$> mapM findExecutable tools
  versions <- mapM (\tool -> readProcess tool ["--version"] "") (clang : others)
  cache <- useOwnCache (concat versions)
  partial <- (cache </>) . show <$> getProcessID
  writeFile partial standIn
  setFileMode partial ownerModes
  renameFile partial (cache </> "clang")
  setEnv realClang clang
  mapM_ (`setEnv` (cache </> "clang")) [chosenClang, "LD"]
  -- An earlier worker may have had this process number.
  _ <- takeToolError
  pure (takeWhile (/= '\n') (head versions))

-- | Accelerate names its cache after its version number, which many commits share. So each build
-- of the worker and of the libraries gets a cache of its own, for each version of the tools.
useOwnCache :: String -> IO FilePath
useOwnCache tools = do
  mapped <- map (dropWhile (/= '/')) . lines <$> readFile "/proc/self/maps"
  worker <- getExecutablePath
  code <- mapM getFileHash (worker : nubOrd (filter (isInfixOf "libHSaccelerate" . takeFileName) mapped))
  caches <- getXdgDirectory XdgCache ("gpufuzz" </> "accelerate")
  let own = caches </> show (fingerprintFingerprints (fingerprintString tools : code))
  now <- getCurrentTime
  createDirectoryIfMissing True own
  setModificationTime own now
  setEnv cacheHome own
  builds <- map (caches </>) <$> listDirectory caches
  -- Another worker may be removing the same one.
  forM_ builds $ \build -> handle (\(_ :: IOException) -> pure ()) $ do
    used <- getModificationTime build
    when (diffUTCTime now used > 14 * nominalDay) (removePathForcibly build)
  pure own

-- | A toolchain that does not work is the environment's fault, and no finding. This holds what
-- the back end needs.
newtype BrokenToolchain = BrokenToolchain String

instance Show BrokenToolchain where
  show (BrokenToolchain needs) = "Accelerate cannot compile a kernel; it needs " <> needs

instance Exception BrokenToolchain

-- | Compiles a kernel that no cache holds, and throws 'BrokenToolchain' if that fails.
probe :: ((Acc (Vector Int) -> Acc (Vector Int)) -> compiled) -> String -> IO ()
probe compile needs = do
  usual <- getEnv cacheHome
  number <- hashUnique <$> newUnique
  bracket (mkdtemp (usual </> "probe")) removePathForcibly $ \empty ->
    bracket_ (setEnv cacheHome empty) (setEnv cacheHome usual) . handle broken . void $
      evaluate (compile (A.map (+ A.constant number)))
  where
    broken (_ :: SomeException) = throwIO (BrokenToolchain needs)

-- | The first error of the tool that has last failed, without its place in a temporary file. That
-- tells two bugs of a code generator apart, where Accelerate's exception has only the command line.
takeToolError :: IO (Maybe String)
takeToolError = handle (\(_ :: IOException) -> pure Nothing) $ do
  file <- (<.>) <$> getEnv chosenClang <*> (show <$> getProcessID)
  errors <- concatMap (mapMaybe (stripPrefix "error") . tails) . lines <$> readFile' file
  removeFile file
  pure (Just (maybe "it printed no error" (dropWhile (`elem` [' ', ':'])) (listToMaybe errors)))

-- | Accelerate has clang and the linker write each kernel straight into its cache, where a second
-- worker could load half of one. So this script stands in for both, and renames the whole file.
-- If the tool fails to write the file, the script leaves its messages for 'takeToolError'.
standIn :: String
standIn =
  unlines
    [ "#!/bin/sh",
      "file= previous=",
      "for word do",
      "  shift",
      "  [ \"$previous\" != -o ] || { file=$word; word=$word.$$; }",
      "  previous=$word",
      "  set -- \"$@\" \"$word\"",
      "done",
      "{ said=$(\"$" <> realClang <> "\" \"$@\" 2>&1 >&3); status=$?; } 3>&1",
      "[ -z \"$said\" ] || printf '%s\\n' \"$said\" >&2",
      "[ -n \"$file\" ] || exit $status",
      "[ $status = 0 ] || { printf '%s\\n' \"$said\" >\"$0.$PPID\"; exit $status; }",
      "mv \"$file.$$\" \"$file\""
    ]

-- | Accelerate has clang write each kernel straight into its cache, where a second worker could
-- load half of one. So this program stands in for clang, and renames the file once it is whole.
module Clang (interposeOnClang, standInForClang) where

import Control.Monad (when)
import Data.Maybe (fromMaybe)
import System.Directory (renameFile)
import System.Environment (getArgs, getExecutablePath, lookupEnv, setEnv)
import System.Exit (ExitCode (ExitSuccess), exitWith)
import System.Posix.Process (getProcessID)
import System.Process (rawSystem, readProcess)

chosenClang, realClang :: String
chosenClang = "ACCELERATE_LLVM_CLANG_PATH"
realClang = "GPUFUZZ_REAL_CLANG"

-- | Returns the first line of clang's version. Throws if there is no clang.
interposeOnClang :: IO String
interposeOnClang = do
  clang <- fromMaybe "clang" <$> lookupEnv chosenClang
  version <- readProcess clang ["--version"] ""
  setEnv realClang clang
  setEnv chosenClang =<< getExecutablePath
  pure (takeWhile (/= '\n') version)

-- | Does not return if Accelerate started this process.
standInForClang :: IO ()
standInForClang = lookupEnv realClang >>= mapM_ run
  where
    run clang = do
      arguments <- getArgs
      exitWith =<< case break (== "-o") arguments of
        (before, _ : file : after) -> do
          partial <- (\process -> file <> "." <> show process) <$> getProcessID
          status <- rawSystem clang (before <> ["-o", partial] <> after)
          when (status == ExitSuccess) (renameFile partial file)
          pure status
        _ -> rawSystem clang arguments

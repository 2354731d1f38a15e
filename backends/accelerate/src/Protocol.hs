-- | The frames of docs/protocol.md.
module Protocol (Channel, open, receive, send) where

import Control.Monad (forM_)
import Data.Aeson (FromJSON, Value, eitherDecodeStrict, encode)
import qualified Data.ByteString as Bytes
import Data.ByteString.Builder (byteString, hPutBuilder, lazyByteString, word32LE, word64LE)
import qualified Data.ByteString.Lazy as Lazy
import System.IO (Handle, hFlush, hSetBinaryMode)
import System.Posix.IO (FdOption (CloseOnExec), fdToHandle, setFdOption)

data Channel = Channel {requests :: Handle, replies :: Handle}

open :: IO Channel
open = do
  -- A compiler that inherited them would hide this process's death.
  forM_ [3, 4] $ \descriptor -> setFdOption descriptor CloseOnExec True
  channel <- Channel <$> fdToHandle 3 <*> fdToHandle 4
  forM_ [requests channel, replies channel] (`hSetBinaryMode` True)
  pure channel

-- | A message and its payload, or nothing once the harness has hung up.
receive :: FromJSON message => Channel -> IO (Maybe (message, Bytes.ByteString))
receive Channel {..} = do
  header <- Bytes.hGet requests 12
  if Bytes.length header < 12
    then pure Nothing
    else do
      let number = Bytes.foldr (\byte rest -> fromIntegral byte + 256 * rest) 0
      message <- Bytes.hGet requests (number (Bytes.take 4 header))
      payload <- Bytes.hGet requests (number (Bytes.drop 4 header))
      decoded <- either fail pure (eitherDecodeStrict message)
      pure (Just (decoded, payload))

send :: Channel -> Value -> [Bytes.ByteString] -> IO ()
send Channel {..} message arrays = do
  let text = encode message
  hPutBuilder replies $
    word32LE (fromIntegral (Lazy.length text))
      <> word64LE (fromIntegral (sum (map Bytes.length arrays)))
      <> lazyByteString text
      <> foldMap byteString arrays
  hFlush replies

-- | The functions of gpufuzz's preloaded library; see docs/preload.md.
module Preload (Preload (..), findPreload) where

import Data.Word (Word32, Word64)
import Foreign (FunPtr)
import System.Posix.DynamicLinker (DL (Default), dlsym)

data Preload = Preload
  { stall :: Word32 -> Word32 -> IO (),
    launches :: IO Word64,
    lend :: Word64 -> Word64 -> IO (),
    takeBack :: Word64 -> IO Bool
  }

type Import f = FunPtr f -> f

-- Unsafe calls keep the capability, so that no other thread moves meanwhile.
foreign import ccall unsafe "dynamic" callStall :: Import (Word32 -> Word32 -> IO ())

foreign import ccall unsafe "dynamic" callLaunches :: Import (IO Word64)

foreign import ccall unsafe "dynamic" callLend :: Import (Word64 -> Word64 -> IO ())

foreign import ccall unsafe "dynamic" callTakeBack :: Import (Word64 -> IO Word32)

findPreload :: IO Preload
findPreload =
  Preload
    <$> (callStall <$> dlsym Default "gpufuzz_stall")
    <*> (callLaunches <$> dlsym Default "gpufuzz_launches")
    <*> (callLend <$> dlsym Default "gpufuzz_lend")
    <*> ((\call -> fmap (/= 0) . callTakeBack call) <$> dlsym Default "gpufuzz_take_back")

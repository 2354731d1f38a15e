{-# LANGUAGE PatternSynonyms #-}
{-# LANGUAGE ViewPatterns #-}

-- | The scalar functions of the ops, by element type. Exported programs quote the right-hand side
-- of an op's row, so each row stays on one line, and uses only names that Idioms.hs has in scope.
module Elementwise (Number, asNumber, unary, binary, comparison, cast, literal) where

import Data.Array.Accelerate (Exp, Half)
import qualified Data.Array.Accelerate as A
import qualified Data.Array.Accelerate.Data.Bits as A
import Data.Int (Int16, Int32, Int64, Int8)
import Data.Text (Text)
import Data.Word (Word32, Word8)
import Idioms (whole)
import Term

type Number e = (A.Num e, A.Ord e, A.FromIntegral Int e)

type ToFloats e = (A.ToFloating e Half, A.ToFloating e Float, A.ToFloating e Double)

type Whole e =
  ( (Number e, A.Integral e, A.Bits e, Read e, ToFloats e, A.FromIntegral e Int),
    (A.FromIntegral e Word8, A.FromIntegral e Int8, A.FromIntegral e Int16),
    (A.FromIntegral e Int32, A.FromIntegral e Word32, A.FromIntegral e Int64)
  )

type Fraction e = (Number e, A.RealFloat e, RealFloat e, ToFloats e, A.ToFloating Int64 e)

-- | What can be done with an element.
data Class e where
  Truth :: Class Bool
  Whole :: Whole e => Class e
  Fraction :: Fraction e => Class e

classOf :: Element e -> Class e
classOf = \case
  Bool -> Truth
  U8 -> Whole
  I8 -> Whole
  I16 -> Whole
  I32 -> Whole
  U32 -> Whole
  I64 -> Whole
  F16 -> Fraction
  F32 -> Fraction
  F64 -> Fraction

data IsNumber e = Number e => IsNumber

isNumber :: Class e -> Maybe (IsNumber e)
isNumber = \case
  Truth -> Nothing
  Whole -> Just IsNumber
  Fraction -> Just IsNumber

-- | Either 'Whole' or 'Fraction'.
pattern Number :: () => Number e => Class e
pattern Number <- (isNumber -> Just IsNumber)

asNumber :: Element e -> (Number e => r) -> r
asNumber element use = case classOf element of
  Number -> use
  _ -> illTyped

unary :: Text -> Element e -> Exp e -> Exp e
unary name element = case (name, classOf element) of
  ("neg", Number) -> negate
  ("abs", Number) -> abs
  ("sign", Number) -> signum
  ("not", Truth) -> A.not
  ("not", Whole) -> A.complement
  ("floor", Fraction) -> whole A.floor
  ("ceil", Fraction) -> whole A.ceiling
  ("trunc", Fraction) -> whole A.truncate
  ("round", Fraction) -> whole A.round
  ("reciprocal", Fraction) -> recip
  ("sqrt", Fraction) -> sqrt
  ("exp", Fraction) -> exp
  ("log", Fraction) -> log
  ("sin", Fraction) -> sin
  ("cos", Fraction) -> cos
  ("tan", Fraction) -> tan
  ("asin", Fraction) -> asin
  ("acos", Fraction) -> acos
  ("atan", Fraction) -> atan
  ("sinh", Fraction) -> sinh
  ("cosh", Fraction) -> cosh
  ("tanh", Fraction) -> tanh
  ("asinh", Fraction) -> asinh
  ("acosh", Fraction) -> acosh
  ("atanh", Fraction) -> atanh
  _ -> illTyped

binary :: Text -> Element e -> Exp e -> Exp e -> Exp e
binary name element = case (name, classOf element) of
  ("add", Number) -> (+)
  ("sub", Number) -> (-)
  ("mul", Number) -> (*)
  ("min", Number) -> A.min
  ("max", Number) -> A.max
  ("div", Whole) -> quot
  ("div", Fraction) -> (/)
  ("rem", Whole) -> rem
  ("floor_div", Whole) -> div
  ("mod", Whole) -> mod
  ("pow", Fraction) -> (**)
  ("and", Truth) -> (A.&&)
  ("or", Truth) -> (A.||)
  ("xor", Truth) -> (A./=)
  ("and", Whole) -> (A..&.)
  ("or", Whole) -> (A..|.)
  ("xor", Whole) -> A.xor
  ("shift_left", Whole) -> \a -> A.shiftL a . A.fromIntegral
  ("shift_right", Whole) -> \a -> A.shiftR a . A.fromIntegral
  _ -> illTyped

comparison :: Text -> Element e -> Exp e -> Exp e -> Exp Bool
comparison name element = case (name, classOf element) of
  ("eq", Truth) -> (A.==)
  ("ne", Truth) -> (A./=)
  ("eq", Number) -> (A.==)
  ("ne", Number) -> (A./=)
  ("lt", Number) -> (A.<)
  ("le", Number) -> (A.<=)
  ("gt", Number) -> (A.>)
  ("ge", Number) -> (A.>=)
  _ -> illTyped

cast :: Element from -> Element to -> Exp from -> Exp to
cast from to = case (classOf from, to) of
  (Truth, Bool) -> id
  (Truth, _) -> asNumber to (\x -> A.cond x 1 0)
  (_, Bool) -> asNumber from (A./= 0)
  (Whole, U8) -> A.fromIntegral
  (Whole, I8) -> A.fromIntegral
  (Whole, I16) -> A.fromIntegral
  (Whole, I32) -> A.fromIntegral
  (Whole, U32) -> A.fromIntegral
  (Whole, I64) -> A.fromIntegral
  (Whole, F16) -> A.toFloating
  (Whole, F32) -> A.toFloating
  (Whole, F64) -> A.toFloating
  (Fraction, U8) -> A.truncate
  (Fraction, I8) -> A.truncate
  (Fraction, I16) -> A.truncate
  (Fraction, I32) -> A.truncate
  (Fraction, U32) -> A.truncate
  (Fraction, I64) -> A.truncate
  (Fraction, F16) -> A.toFloating
  (Fraction, F32) -> A.toFloating
  (Fraction, F64) -> A.toFloating

-- | Reads the value of a fill.
literal :: Element e -> String -> e
literal element text = case (classOf element, text) of
  (Truth, _) -> text /= "0"
  (Whole, _) -> read text
  (Fraction, "nan") -> 0 / 0
  (Fraction, "inf") -> 1 / 0
  (Fraction, "-inf") -> -1 / 0
  (Fraction, _) -> realToFrac (read text :: Double)

-- | The scalar functions of the ops, by element type.
module Elementwise (Number, asNumber, unary, binary, comparison, cast, literal) where

import Data.Array.Accelerate (Exp)
import qualified Data.Array.Accelerate as A
import qualified Data.Array.Accelerate.Data.Bits as A
import Data.Int (Int32, Int64)
import Data.Text (Text)
import Data.Word (Word32, Word8)
import Term

type Number e = (A.Num e, A.Ord e, A.FromIntegral Int e)

type ToFloats e = (A.ToFloating e Float, A.ToFloating e Double)

type Whole e =
  ( (Number e, A.Integral e, A.Bits e, Read e, ToFloats e),
    (A.FromIntegral e Word8, A.FromIntegral e Int32, A.FromIntegral e Word32),
    A.FromIntegral e Int64
  )

type Fraction e = (Number e, A.RealFloat e, Fractional e, ToFloats e, A.ToFloating Int64 e)

-- | What can be done with an element.
data Class e where
  Truth :: Class Bool
  Whole :: Whole e => Class e
  Fraction :: Fraction e => Class e

classOf :: Element e -> Class e
classOf = \case
  Bool -> Truth
  U8 -> Whole
  I32 -> Whole
  U32 -> Whole
  I64 -> Whole
  F32 -> Fraction
  F64 -> Fraction

asNumber :: Element e -> (Number e => r) -> r
asNumber element use = case classOf element of
  Whole -> use
  Fraction -> use
  Truth -> illTyped

unary :: Text -> Element e -> Exp e -> Exp e
unary name element = case (name, classOf element) of
  ("neg", _) -> asNumber element negate
  ("abs", _) -> asNumber element abs
  ("not", Truth) -> A.not
  ("not", Whole) -> A.complement
  -- Accelerate's floor gives an integer, and a float that is too large for one is whole already.
  ("floor", Fraction) -> \x -> A.cond (abs x A.< 1e18) (A.toFloating (A.floor x :: Exp Int64)) x
  ("sqrt", Fraction) -> sqrt
  ("exp", Fraction) -> exp
  ("log", Fraction) -> log
  ("sin", Fraction) -> sin
  ("cos", Fraction) -> cos
  ("tanh", Fraction) -> tanh
  _ -> illTyped

binary :: Text -> Element e -> Exp e -> Exp e -> Exp e
binary name element = case (name, classOf element) of
  ("add", _) -> asNumber element (+)
  ("sub", _) -> asNumber element (-)
  ("mul", _) -> asNumber element (*)
  ("min", _) -> asNumber element A.min
  ("max", _) -> asNumber element A.max
  ("div", Whole) -> quot
  ("div", Fraction) -> (/)
  ("rem", Whole) -> rem
  ("and", Truth) -> (A.&&)
  ("or", Truth) -> (A.||)
  ("xor", Truth) -> (A./=)
  ("and", Whole) -> (A..&.)
  ("or", Whole) -> (A..|.)
  ("xor", Whole) -> A.xor
  _ -> illTyped

comparison :: Text -> Element e -> Exp e -> Exp e -> Exp Bool
comparison name element = case (name, element) of
  ("eq", Bool) -> (A.==)
  ("ne", Bool) -> (A./=)
  ("eq", _) -> asNumber element (A.==)
  ("ne", _) -> asNumber element (A./=)
  ("lt", _) -> asNumber element (A.<)
  ("le", _) -> asNumber element (A.<=)
  ("gt", _) -> asNumber element (A.>)
  ("ge", _) -> asNumber element (A.>=)
  _ -> illTyped

cast :: Element from -> Element to -> Exp from -> Exp to
cast from to = case (classOf from, to) of
  (Truth, Bool) -> id
  (Truth, _) -> asNumber to (\x -> A.cond x 1 0)
  (_, Bool) -> asNumber from (A./= 0)
  (Whole, U8) -> A.fromIntegral
  (Whole, I32) -> A.fromIntegral
  (Whole, U32) -> A.fromIntegral
  (Whole, I64) -> A.fromIntegral
  (Whole, F32) -> A.toFloating
  (Whole, F64) -> A.toFloating
  (Fraction, U8) -> A.truncate
  (Fraction, I32) -> A.truncate
  (Fraction, U32) -> A.truncate
  (Fraction, I64) -> A.truncate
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

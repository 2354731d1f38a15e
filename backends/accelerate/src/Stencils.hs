-- | Stencils whose widths are known only at run time.
module Stencils (stencil, stencil2d) where

import Data.Array.Accelerate (Acc, Array, DIM1, DIM2, Elt, Exp, Shape, Stencil)
import qualified Data.Array.Accelerate as A
import Data.Text (Text)
import Elementwise
import Program
import Term

-- | A type of window, with the function that lists its elements row by row.
data Window sh e = forall window. Stencil sh e window => Window (window -> [Exp e])

line :: Elt e => Int -> Window DIM1 e
line = \case
  3 -> Window $ \(a, b, c) -> [a, b, c]
  5 -> Window $ \(a, b, c, d, e) -> [a, b, c, d, e]
  7 -> Window $ \(a, b, c, d, e, f, g) -> [a, b, c, d, e, f, g]
  _ -> Window $ \(a, b, c, d, e, f, g, h, i) -> [a, b, c, d, e, f, g, h, i]

box :: Elt e => Int -> Int -> Window DIM2 e
box height width = case (height, line width) of
  (3, Window row) -> Window $ \(a, b, c) -> concatMap row [a, b, c]
  (_, Window row) -> Window $ \(a, b, c, d, e) -> concatMap row [a, b, c, d, e]

slide :: Elt e => Element e -> [Integer] -> Window sh e -> A.Boundary (Array sh e) -> Acc (Array sh e) -> Acc (Array sh e)
slide e weights (Window elements) = A.stencil $ \window ->
  asNumber e (sum [fromInteger w * x | (w, x) <- zip weights (elements window), w /= 0])

boundary :: (Shape sh, Elt e) => Op -> Element e -> A.Boundary (Array sh e)
boundary op e = case edge op of
  "zero" -> A.function (const (A.constant (literal e "0")))
  "clamp" -> A.clamp
  "mirror" -> A.mirror
  _ -> A.wrap

edge :: Op -> Text
edge = attribute "edge"

-- | Along the last axis. A stencil of rank 2 that reads only its middle row serves every rank.
stencil :: Elt e => Op -> Element e -> Of e -> Of e
stencil op e x
  | via op == "vector",
    [_] <- sizesOf x,
    taps `div` 2 <= width =
    Of vector (slide e weights (line taps) (boundary op e) (shaped vector x))
  | otherwise =
    reshape (sizesOf x) (Of matrix (slide e ((0 <$ weights) <> weights) (box 3 taps) around flat))
  where
    weights = case attribute "weights" op of
      [only] -> [0, only, 0]
      several -> several
    taps = length weights
    (rows, width) = (product (init (sizesOf x)), last (sizesOf x))
    (vector, matrix) = (Axis Scalar width, Axis (Axis Scalar rows) width)
    flat = shaped matrix (reshape [rows, width] x)
    -- Accelerate's own wrap goes round only once.
    around
      | edge op == "wrap" = A.function $ \(A.I2 i j) ->
        flat A.! A.I2 (i `mod` A.constant rows) (j `mod` A.constant width)
      | otherwise = boundary op e

stencil2d :: Elt e => Op -> Element e -> Of e -> Of e
stencil2d op e (Of matrix@(Axis (Axis Scalar _) _) x) =
  Of matrix (slide e weights (box (length weights `div` width) width) (boundary op e) x)
  where
    (weights, width) = (attribute "weights" op, attribute "size" op)
stencil2d _ _ _ = illTyped

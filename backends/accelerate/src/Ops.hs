-- | Each op as an Accelerate term. export_terms.cpp spells out the same terms, and has to stay in
-- step: a case's stress counts launches.
module Ops (opNames, apply) where

import Data.Array.Accelerate (Elt, Exp, Z (..), (:.) (..))
import qualified Data.Array.Accelerate as A
import Data.List (elemIndex)
import Data.Maybe (fromMaybe, mapMaybe)
import Data.Text (Text)
import qualified Data.Text as Text
import Elementwise
import Program
import Term

-- | Makes a result of the given element type from the operands.
newtype Rule = Rule (forall e. Elt e => Op -> Element e -> [Term] -> Of e)

rules :: [(Text, Rule)]
rules =
  concat
    [ named "neg abs floor sqrt exp log sin cos tanh not" $
        Rule $ \op e xs -> mapOf (unary (operation op) e) (as e (head xs)),
      named "add sub mul div rem min max and or xor" $
        Rule $ \op e xs -> zipOf (binary (operation op) e) (as e (head xs)) (as e (last xs)),
      named "eq ne lt le gt ge" (Rule compareTerms),
      named "select" (Rule select),
      named "cast" $ Rule $ \_ e xs -> case head xs of Term from x -> mapOf (cast from e) x,
      named "stop_gradient" $ Rule $ \_ e -> as e . head,
      named "fill" $ Rule $ \op e _ -> fill op e (attribute "value" op),
      named "iota" $
        Rule $ \op e _ -> asNumber e (generate (sizes op) (A.fromIntegral . (!! axis op))),
      named "reshape" $ Rule $ \op e -> reshape (sizes op) . as e . head,
      named "transpose broadcast slice reverse gather" (Rule rearrange),
      named "concat" (Rule concatenate),
      named "pad" (Rule pad),
      named "fold scan fold_segments scan_segments" (unlessEmpty (Rule combine)),
      named "scatter_add" (Rule scatterAdd),
      named "stencil" (unlessEmpty (Rule stencil)),
      named "matmul" (Rule matmul)
    ]
  where
    named names rule = [(name, rule) | name <- Text.words names]

opNames :: [Text]
opNames = map fst rules

apply :: Op -> [Term] -> Term
apply op terms = case fromMaybe illTyped (lookup (operation op) rules) of
  Rule rule -> withElement (dtype (result op)) $ \e -> Term e (rule op e terms)

sizes :: Op -> [Int]
sizes = extents . result

axis :: Op -> Int
axis = attribute "axis"

constant :: Int -> Exp Int
constant = A.constant

-- | Changes the item of the op's axis.
along :: Op -> (a -> a) -> [a] -> [a]
along op change items = [if i == axis op then change item else item | (i, item) <- zip [0 ..] items]

-- | Accelerate's scanl1, fold1 and their kin must not be given an empty array.
unlessEmpty :: Rule -> Rule
unlessEmpty (Rule rule) =
  Rule $ \op e -> if 0 `elem` sizes op then const (fill op e "0") else rule op e

fill :: Elt e => Op -> Element e -> String -> Of e
fill op e = generate (sizes op) . const . A.constant . literal e

mapOf :: (Elt a, Elt b) => (Exp a -> Exp b) -> Of a -> Of b
mapOf f (Of shape x) = Of shape (A.map f x)

zipOf :: (Elt a, Elt b) => (Exp a -> Exp a -> Exp b) -> Of a -> Of a -> Of b
zipOf f (Of shape x) y = Of shape (A.zipWith f x (shaped shape y))

compareTerms :: Op -> Element e -> [Term] -> Of e
compareTerms op Bool [Term e x, y] = zipOf (comparison (operation op) e) x (as e y)
compareTerms _ _ _ = illTyped

select :: Elt e => Op -> Element e -> [Term] -> Of e
select _ e [condition, yes, no] = case as Bool condition of
  Of shape c -> Of shape (A.zipWith3 A.cond c (shaped shape (as e yes)) (shaped shape (as e no)))
select _ _ _ = illTyped

-- | Looks up a position in a vector of indices.
indexedBy :: Term -> Exp Int -> Exp Int
indexedBy (Term I32 indices) i = A.fromIntegral (at indices [i])
indexedBy indices i = A.fromIntegral (at (as I64 indices) [i])

transpose :: Elt e => [Int] -> Of e -> Of e
transpose axes x = backpermute (map (sizesOf x !!) axes) source x
  where
    source index = map (index !!) (mapMaybe (`elemIndex` axes) [0 .. length axes - 1])

rearrange :: Elt e => Op -> Element e -> [Term] -> Of e
rearrange op e terms = case operation op of
  "transpose" -> transpose (attribute "axes" op) x
  "broadcast" -> from (\index -> map (index !!) (attribute "axes" op))
  "slice" -> from (along op (\i -> number "start" + number "step" * i))
  "reverse" -> from (along op (constant (sizes op !! axis op - 1) -))
  _ -> from (along op (indexedBy (last terms)))
  where
    x = as e (head terms)
    from source = backpermute (sizes op) source x
    number key = constant (attribute key op)

concatenate :: Elt e => Op -> Element e -> [Term] -> Of e
concatenate op e terms = generate (sizes op) $ \index ->
  A.cond (index !! axis op A.< seam) (at x index) (at y (along op (subtract seam) index))
  where
    (x, y) = (as e (head terms), as e (last terms))
    seam = constant (sizesOf x !! axis op)

pad :: Elt e => Op -> Element e -> [Term] -> Of e
pad op e terms = generate (sizes op) $ \index ->
  A.cond
    (index !! axis op A.>= constant start A.&& index !! axis op A.< constant end)
    (at x (along op (subtract (constant start)) index))
    (A.constant (literal e "0"))
  where
    x = as e (head terms)
    start = attribute "before" op
    end = start + sizesOf x !! axis op

-- | Accelerate folds and scans along the last axis. This moves the op's axis there, and back if
-- the result still has it.
onLastAxis :: Elt e => Op -> (Of e -> Of e) -> Of e -> Of e
onLastAxis op work x
  | axis op == final = work x
  | length (sizes op) == final = moved
  | otherwise = transpose ([0 .. axis op - 1] <> [final] <> [axis op .. final - 1]) moved
  where
    final = length (sizesOf x) - 1
    moved = work (transpose (filter (/= axis op) [0 .. final] <> [axis op]) x)

combine :: forall e. Elt e => Op -> Element e -> [Term] -> Of e
combine op e terms = onLastAxis op work (as e (head terms))
  where
    with = attribute "with" op
    f = binary with e
    zero = A.constant (literal e "0")
    work :: Of e -> Of e
    work (Of shape@(Axis outer _) x) = case operation op of
      "fold" -> Of outer (if with == "add" then A.fold f zero x else A.fold1 f x)
      "scan" -> Of shape (A.scanl1 f x)
      "scan_segments" -> Of shape (A.scanl1Seg f x lengths)
      _ ->
        Of (Axis outer (sizes op !! axis op)) $
          if with == "add" then A.foldSeg f zero x lengths else A.fold1Seg f x lengths
    work _ = illTyped
    lengths :: A.Acc (A.Segments Int)
    lengths = shaped (Axis Scalar 0) $ case last terms of
      Term I32 given -> mapOf A.fromIntegral given
      given -> mapOf A.fromIntegral (as I64 given)

scatterAdd :: Elt e => Op -> Element e -> [Term] -> Of e
scatterAdd op e [target, indices, updates] = case as e target of
  Of shape x ->
    let place = A.Just_ . toIndex shape . along op (indexedBy indices) . fromIndex shape
     in Of shape (A.permute (binary "add" e) x place (shaped shape (as e updates)))
scatterAdd _ _ _ = illTyped

type Rows row = (row, row, row)

-- | A stencil of rank 2 that reads only its middle row serves every rank.
stencil :: forall e. Elt e => Op -> Element e -> [Term] -> Of e
stencil op e = onLastAxis op work . as e . head
  where
    weights = case attribute "weights" op of
      [only] -> [0, only, 0]
      several -> several :: [Integer]
    total :: [Exp e] -> Exp e
    total window = asNumber e (sum [fromInteger w * x | (w, x) <- zip weights window, w /= 0])
    work x = reshape (sizesOf x) (Of matrix (slide (shaped matrix (reshape [rows, width] x))))
      where
        (rows, width) = (product (init (sizesOf x)), last (sizesOf x))
        matrix = Axis (Axis Scalar rows) width
        edge :: A.Acc (A.Array (Z :. Int :. Int) e) -> A.Boundary (A.Array (Z :. Int :. Int) e)
        edge flat = case attribute "edge" op :: Text of
          "zero" -> A.function (const (A.constant (literal e "0")))
          "clamp" -> A.clamp
          -- Accelerate's own wrap goes round only once.
          _ -> A.function $ \(A.I2 i j) ->
            flat A.! A.I2 (i `mod` constant rows) (j `mod` constant width)
        slide flat = case length weights of
          3 -> A.stencil three (edge flat) flat
          5 -> A.stencil five (edge flat) flat
          7 -> A.stencil seven (edge flat) flat
          _ -> A.stencil nine (edge flat) flat
    three :: Rows (A.Stencil3 e) -> Exp e
    three (_, (a, b, c), _) = total [a, b, c]
    five :: Rows (A.Stencil5 e) -> Exp e
    five (_, (a, b, c, d, f), _) = total [a, b, c, d, f]
    seven :: Rows (A.Stencil7 e) -> Exp e
    seven (_, (a, b, c, d, f, g, h), _) = total [a, b, c, d, f, g, h]
    nine :: Rows (A.Stencil9 e) -> Exp e
    nine (_, (a, b, c, d, f, g, h, i, j), _) = total [a, b, c, d, f, g, h, i, j]

matmul :: Elt e => Op -> Element e -> [Term] -> Of e
matmul op e terms = case generate (sizes op <> [last (sizesOf x)]) term of
  Of (Axis outer _) products -> Of outer (asNumber e (A.fold (+) 0 products))
  _ -> illTyped
  where
    (x, y) = (as e (head terms), as e (last terms))
    term index = case splitAt (length index - 3) index of
      (batch, [i, j, k]) -> binary "mul" e (at x (batch <> [i, k])) (at y (batch <> [k, j]))
      _ -> illTyped

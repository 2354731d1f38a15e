-- | Each op as an Accelerate term. export_terms.cpp spells out the same terms, because a case's
-- stress counts launches, and a test checks that both compile to the same kernels.
module Ops (apply) where

import Data.Array.Accelerate (Elt, Exp)
import qualified Data.Array.Accelerate as A
import Data.List (elemIndex, sort)
import Data.Maybe (fromMaybe, mapMaybe)
import Data.Text (Text)
import qualified Data.Text as Text
import Elementwise
import Idioms
import Program
import Stencils
import Term

-- | Makes a result of the given element type from the operands.
newtype Rule = Rule (forall e. Elt e => Op -> Element e -> [Term] -> Of e)

rules :: [(Text, Rule)]
rules =
  concat
    [ named "eq ne lt le gt ge" (Rule compareTerms),
      named "select" (Rule select),
      named "cast" $ Rule $ \_ e xs -> case head xs of Term from x -> mapOf (cast from e) x,
      named "stop_gradient" $ Rule $ \_ e -> as e . head,
      named "fill" $ Rule $ \op e _ -> fill op e (attribute "value" op),
      named "iota" $
        Rule $ \op e _ -> asNumber e (generate (sizes op) (A.fromIntegral . (!! axis op))),
      named "reshape" $ Rule $ \op e -> reshape (sizes op) . as e . head,
      named "transpose reverse gather" (Rule rearrange),
      named "broadcast" $ Rule $ \op e -> broadcast op . as e . head,
      named "slice" $ Rule $ \op e -> slice op . as e . head,
      named "update" (Rule update),
      named "concat" (Rule concatenate),
      named "pad" (Rule pad),
      named "fold scan fold_segments scan_segments" (unlessEmpty (Rule combine)),
      named "scatter_add" (Rule scatterAdd),
      named "stencil" $ unlessEmpty $ Rule $ \op e -> onLastAxis op (stencil op e) . as e . head,
      named "stencil2d" $ Rule $ \op e -> stencil2d op e . as e . head,
      named "matmul" (Rule matmul)
    ]
  where
    named names rule = [(name, rule) | name <- Text.words names]

-- | An op without a rule has a row in Elementwise.hs. An empty array gets the usual call.
apply :: Op -> [Term] -> Term
apply op terms = case fromMaybe (Rule elementwise) (lookup (operation op) rules) of
  Rule rule -> withElement (dtype (result op)) $ \e -> Term e (rule chosen e terms)
  where
    chosen = if 0 `elem` sizes op <> concat [sizesOf x | Term _ x <- terms] then op {via = ""} else op

elementwise :: Elt e => Op -> Element e -> [Term] -> Of e
elementwise op e terms = case map (as e) terms of
  [x] -> mapOf (unary (operation op) e) x
  [Of shape x, y] | via op == "zip" -> Of shape (viaPairs f x (shaped shape y))
  [x, y] -> zipOf f x y
  _ -> illTyped
  where
    f = binary (operation op) e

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
select op e [condition, yes, no] = case as Bool condition of
  Of shape c ->
    let choose = if via op == "acond" then selectWhole else A.zipWith3 A.cond
     in Of shape (choose c (shaped shape (as e yes)) (shaped shape (as e no)))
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
  "reverse" -> from (along op (constant (sizes op !! axis op - 1) -))
  _ -> from (along op (indexedBy (last terms)))
  where
    x = as e (head terms)
    from source = backpermute (sizes op) source x

broadcast :: Elt e => Op -> Of e -> Of e
broadcast op x
  | via op == "replicate",
    sort axes == axes,
    Choice spec part full <- choice (zipWith new [0 ..] (sizes op)) =
    usable full (Of full (A.replicate (A.constant spec) (shaped part x)))
  | otherwise = backpermute (sizes op) (\index -> map (index !!) axes) x
  where
    axes = attribute "axes" op
    new i size = (size, if i `elem` axes then Nothing else Just size)

-- | Where in the larger array an element of a slice or an update lies.
strided :: Op -> Index -> Index
strided op = along op (\i -> constant (attribute "start" op) + constant (attribute "step" op) * i)

slice :: Elt e => Op -> Of e -> Of e
slice op x = case via op of
  "filter" -> onLastAxis op filtered x
  "slice"
    | count == 1,
      Choice spec part full <- choice (along op (Just start <$) (map (,Nothing) (sizesOf x))) ->
      reshape (sizes op) (usable part (Of part (A.slice (shaped full x) (A.constant spec))))
  _ -> backpermute (sizes op) (strided op) x
  where
    (start, count) = (attribute "start" op, sizes op !! axis op)
    filtered (Of (Axis outer _) rows) =
      Of (Axis outer count) $
        sliceByFilter (constant start) (constant (attribute "step" op)) (constant count) rows
    filtered _ = illTyped

update :: Elt e => Op -> Element e -> [Term] -> Of e
update op e terms = permute const (strided op) (as e (head terms)) (as e (last terms))

permute :: Elt e => (Exp e -> Exp e -> Exp e) -> (Index -> Index) -> Of e -> Of e -> Of e
permute f place (Of shape x) updates =
  Of shape (A.permute f x (A.Just_ . toIndex shape . place . fromIndex shape) (shaped shape updates))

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
    work (Of shape@(Axis outer _) x) = case (operation op, via op) of
      ("fold", "permute") -> Of outer (foldByPermute f x)
      ("fold", "scanl_prime") -> Of outer (asNumber e (foldByScan f x))
      ("fold", _) -> Of outer (if with == "add" then A.fold f zero x else A.fold1 f x)
      ("scan", "scanr") -> Of shape (scanFromTheRight f x)
      ("scan", "scanl_prime") -> Of shape (asNumber e (scanByExclusive f x))
      ("scan", _) -> Of shape (A.scanl1 f x)
      ("scan_segments", _) -> Of shape (A.scanl1Seg f x lengths)
      _ ->
        Of (Axis outer (sizes op !! axis op)) $
          if with == "add" then A.foldSeg f zero x lengths else A.fold1Seg f x lengths
    work _ = illTyped
    lengths :: A.Acc (A.Segments Int)
    lengths = shaped (Axis Scalar 0) $ case last terms of
      Term I32 given -> mapOf A.fromIntegral given
      given -> mapOf A.fromIntegral (as I64 given)

scatterAdd :: Elt e => Op -> Element e -> [Term] -> Of e
scatterAdd op e [target, indices, updates] =
  permute (binary "add" e) (along op (indexedBy indices)) (as e target) (as e updates)
scatterAdd _ _ _ = illTyped

matmul :: Elt e => Op -> Element e -> [Term] -> Of e
matmul op e terms = case generate (sizes op <> [last (sizesOf x)]) term of
  Of (Axis outer _) products -> Of outer (asNumber e (A.fold (+) 0 products))
  _ -> illTyped
  where
    (x, y) = (as e (head terms), as e (last terms))
    term index = case splitAt (length index - 3) index of
      (batch, [i, j, k]) -> binary "mul" e (at x (batch <> [i, k])) (at y (batch <> [k, j]))
      _ -> illTyped

-- | Functions of the worker that exported programs quote, so that both build the same terms. An
-- export takes each paragraph whose first name it needs, and has the same imports as this module.
module Idioms where

import Data.Array.Accelerate as A
import Prelude as P

-- Accelerate rounds to an integer, and a float that may be too large for one is whole already.
whole :: forall e. (A.RealFloat e, P.RealFloat e, ToFloating Int64 e) => (Exp e -> Exp Int64) -> Exp e -> Exp e
whole f x = cond (abs x A.< constant (2 P.^ P.floatDigits (0 :: e))) (toFloating (f x)) x

viaPairs :: (Shape sh, Elt e) => (Exp e -> Exp e -> Exp e) -> Acc (Array sh e) -> Acc (Array sh e) -> Acc (Array sh e)
viaPairs f x y = A.map (\(T2 a b) -> f a b) (compute (A.zip x y))

selectWhole :: (Shape sh, Elt e) => Acc (Array sh Bool) -> Acc (Array sh e) -> Acc (Array sh e) -> Acc (Array sh e)
selectWhole c x y = acond (the (A.and (flatten c))) x (acond (the (A.or (flatten c))) (A.zipWith3 cond c x y) y)

foldByPermute :: (Shape sh, Elt e) => (Exp e -> Exp e -> Exp e) -> Acc (Array (sh :. Int) e) -> Acc (Array sh e)
foldByPermute f x = permute f firsts (\(row ::. i) -> cond (i A.== 0) Nothing_ (Just_ row)) x
  where
    firsts = backpermute (indexTail (shape x)) (::. 0) x

-- Gives any function a neutral element, which is one that is marked as absent.
ifPresent :: Elt e => (Exp e -> Exp e -> Exp e) -> Exp (Bool, e) -> Exp (Bool, e) -> Exp (Bool, e)
ifPresent f (T2 p a) (T2 q b) = T2 (p A.|| q) (cond p (cond q (f a b) a) b)

foldByScan :: (Shape sh, A.Num e) => (Exp e -> Exp e -> Exp e) -> Acc (Array (sh :. Int) e) -> Acc (Array sh e)
foldByScan f = A.map A.snd . asnd . scanl' (ifPresent f) (T2 False_ 0) . A.map (T2 True_)

scanByExclusive :: (Shape sh, A.Num e) => (Exp e -> Exp e -> Exp e) -> Acc (Array (sh :. Int) e) -> Acc (Array (sh :. Int) e)
scanByExclusive f x = A.zipWith (\(T2 p a) b -> cond p (f a b) b) before x
  where
    before = afst (scanl' (ifPresent f) (T2 False_ 0) (A.map (T2 True_) x))

scanFromTheRight :: (Shape sh, Elt e) => (Exp e -> Exp e -> Exp e) -> Acc (Array (sh :. Int) e) -> Acc (Array (sh :. Int) e)
scanFromTheRight f = backwards . A.scanr1 (flip f) . backwards
  where
    backwards x = backpermute (shape x) (\(row ::. i) -> row ::. indexHead (shape x) - 1 - i) x

sliceByFilter :: (Shape sh, Elt e) => Exp Int -> Exp Int -> Exp Int -> Acc (Array (sh :. Int) e) -> Acc (Array (sh :. Int) e)
sliceByFilter start step count x = reshape (indexTail (shape x) ::. count) (A.map A.snd kept)
  where
    kept = afst (A.filter (\(T2 i _) -> wanted (i - start)) (imap (T2 . indexHead) x))
    wanted i = i A.>= 0 A.&& i `A.rem` step A.== 0 A.&& i `A.quot` step A.< count

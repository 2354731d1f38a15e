-- | Accelerate terms whose rank and element type are known only at run time.
module Term where

import Data.Array.Accelerate (Acc, Array, Arrays, Elt, Exp, Shape, Slice, Z (..), (:.) (..))
import qualified Data.Array.Accelerate as A
import Data.Int (Int16, Int32, Int64, Int8)
import Data.Text (Text)
import Data.Type.Equality ((:~:) (..))
import Data.Word (Word32, Word8)
import Program (Type (..))

data Element e where
  Bool :: Element Bool
  U8 :: Element Word8
  I8 :: Element Int8
  I16 :: Element Int16
  I32 :: Element Int32
  U32 :: Element Word32
  I64 :: Element Int64
  F16 :: Element A.Half
  F32 :: Element Float
  F64 :: Element Double

withElement :: Text -> (forall e. Elt e => Element e -> r) -> r
withElement name use = case name of
  "bool" -> use Bool
  "u8" -> use U8
  "i8" -> use I8
  "i16" -> use I16
  "i32" -> use I32
  "u32" -> use U32
  "i64" -> use I64
  "f16" -> use F16
  "f32" -> use F32
  "f64" -> use F64
  _ -> illTyped

sameElement :: Element a -> Element b -> a :~: b
sameElement Bool Bool = Refl
sameElement U8 U8 = Refl
sameElement I8 I8 = Refl
sameElement I16 I16 = Refl
sameElement I32 I32 = Refl
sameElement U32 U32 = Refl
sameElement I64 I64 = Refl
sameElement F16 F16 = Refl
sameElement F32 F32 = Refl
sameElement F64 F64 = Refl
sameElement _ _ = illTyped

-- | The extents of an array, with their number in the type.
data Extents sh where
  Scalar :: Extents Z
  Axis :: (Shape sh, Slice sh) => Extents sh -> Int -> Extents (sh :. Int)

withExtents :: [Int] -> (forall sh. (Shape sh, Slice sh) => Extents sh -> r) -> r
withExtents [] use = use Scalar
withExtents sizes use = withExtents (init sizes) $ \outer -> use (Axis outer (last sizes))

usable :: Extents sh -> ((Shape sh, Slice sh) => r) -> r
usable Scalar use = use
usable (Axis _ _) use = use

sameRank :: Extents a -> Extents b -> a :~: b
sameRank Scalar Scalar = Refl
sameRank (Axis a _) (Axis b _) | Refl <- sameRank a b = Refl
sameRank _ _ = illTyped

shapeOf :: Extents sh -> sh
shapeOf Scalar = Z
shapeOf (Axis outer size) = shapeOf outer :. size

listOf :: Extents sh -> [Int]
listOf Scalar = []
listOf (Axis outer size) = listOf outer <> [size]

type Index = [Exp Int]

fromIndex :: Extents sh -> Exp sh -> Index
fromIndex Scalar _ = []
fromIndex (Axis outer _) index = fromIndex outer (A.indexTail index) <> [A.indexHead index]

toIndex :: Extents sh -> Index -> Exp sh
toIndex Scalar _ = A.constant Z
toIndex (Axis outer _) index = toIndex outer (init index) A.::. last index

-- | An array of any rank.
data Of e = forall sh. Shape sh => Of (Extents sh) (Acc (Array sh e))

data Term = forall e. Elt e => Term (Element e) (Of e)

-- | The harness sends only programs that it has validated.
illTyped :: a
illTyped = errorWithoutStackTrace "the program is ill typed"

as :: Element e -> Term -> Of e
as wanted (Term element array) | Refl <- sameElement wanted element = array

shaped :: Extents sh -> Of e -> Acc (Array sh e)
shaped wanted (Of sizes array) | Refl <- sameRank wanted sizes = array

sizesOf :: Of e -> [Int]
sizesOf (Of sizes _) = listOf sizes

at :: Elt e => Of e -> Index -> Exp e
at (Of sizes array) index = array A.! toIndex sizes index

generate :: Elt e => [Int] -> (Index -> Exp e) -> Of e
generate list element = withExtents list $ \sizes ->
  Of sizes (A.generate (A.constant (shapeOf sizes)) (element . fromIndex sizes))

backpermute :: Elt e => [Int] -> (Index -> Index) -> Of e -> Of e
backpermute list source (Of from array) = withExtents list $ \to ->
  Of to (A.backpermute (A.constant (shapeOf to)) (toIndex from . source . fromIndex to) array)

reshape :: Elt e => [Int] -> Of e -> Of e
reshape list (Of _ array) =
  withExtents list $ \to -> Of to (A.reshape (A.constant (shapeOf to)) array)

-- | An index for @replicate@ and @slice@, with the extents of the smaller array and of the larger.
data Choice = forall spec. Slice spec => Choice spec (Extents (A.SliceShape spec)) (Extents (A.FullShape spec))

-- | For each axis of the larger array, its extent, and a number if the smaller one lacks that axis.
choice :: [(Int, Maybe Int)] -> Choice
choice = foldl next (Choice Z Scalar Scalar)
  where
    next :: Choice -> (Int, Maybe Int) -> Choice
    next (Choice spec part full) (size, number) = usable part $
      usable full $ case number of
        Nothing -> Choice (spec :. A.All) (Axis part size) (Axis full size)
        Just given -> Choice (spec :. given) part (Axis full size)

-- | The types in nested pairs of arrays, which is how a function takes and gives several.
data Tuple arrays where
  Empty :: Tuple ()
  One :: (Shape sh, Elt e) => Element e -> Extents sh -> Tuple (Array sh e)
  Pair :: (Arrays a, Arrays b) => Tuple a -> Tuple b -> Tuple (a, b)

-- | The pairs are balanced, because Accelerate takes minutes over a chain of a hundred.
withTuple :: [Type] -> (forall arrays. Arrays arrays => Tuple arrays -> r) -> r
withTuple [] use = use Empty
withTuple [only] use = withType only (\element -> use . One element)
withTuple types use = withTuple left $ \a -> withTuple right (use . Pair a)
  where
    (left, right) = halves types

halves :: [a] -> ([a], [a])
halves items = splitAt (length items `div` 2) items

withType :: Type -> (forall sh e. (Shape sh, Elt e) => Element e -> Extents sh -> r) -> r
withType Type {..} use = withElement dtype $ \element -> withExtents extents (use element)

pack :: Tuple arrays -> [Term] -> Acc arrays
pack Empty _ = A.lift ()
pack (One element sizes) terms = shaped sizes (as element (head terms))
pack (Pair a b) terms = A.T2 (pack a left) (pack b right)
  where
    (left, right) = halves terms

unpack :: Tuple arrays -> Acc arrays -> [Term]
unpack Empty _ = []
unpack (One element sizes) array = [Term element (Of sizes array)]
unpack (Pair a b) arrays = unpack a (A.afst arrays) <> unpack b (A.asnd arrays)

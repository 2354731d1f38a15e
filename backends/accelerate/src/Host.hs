-- | Host arrays to and from bytes.
module Host
  ( Storage (..),
    Filler,
    HostArray,
    arraysIn,
    bytesOf,
    copyIn,
    embed,
    makeInput,
    tupleOf,
    typed,
  )
where

import Data.Array.Accelerate (Array, Elt, Shape, arraySize, use)
import Data.Array.Accelerate.Array.Data
import Data.Array.Accelerate.Array.Unique (UniqueArray, withUniqueArrayPtr)
import qualified Data.Array.Accelerate.Representation.Array as Representation
import Data.Array.Accelerate.Representation.Elt (bytesElt)
import Data.Array.Accelerate.Representation.Type (TupR (..), TypeR)
import qualified Data.Array.Accelerate.Sugar.Array as Sugar
import Data.Array.Accelerate.Sugar.Elt (eltR)
import Data.Array.Accelerate.Type (ScalarType (..), SingleType)
import Data.ByteString (ByteString)
import qualified Data.ByteString as Bytes
import Data.ByteString.Unsafe (unsafeUseAsCString)
import Data.Type.Equality ((:~:) (..))
import Foreign (castPtr, copyBytes)
import Program (Input (..))
import Term

-- | The one buffer that an array of our element types has, and its size in bytes.
data Storage = forall e. ArrayData e ~ UniqueArray e => Storage (SingleType e) (UniqueArray e) Int

storageOf :: forall sh e. (Shape sh, Elt e) => Array sh e -> Storage
storageOf array@(Sugar.Array (Representation.Array _ payload)) = head (leaves (eltR @e) payload)
  where
    bytes = arraySize array * bytesElt (eltR @e)
    leaves :: TypeR t -> ArrayData t -> [Storage]
    leaves (TupRpair a b) (x, y) = leaves a x <> leaves b y
    leaves (TupRsingle (SingleScalarType single)) x
      | SingleArrayDict <- singleArrayDict single = [Storage single x bytes]
    leaves _ _ = []

-- | Gives an input's storage its bytes.
type Filler = Input -> Storage -> ByteString -> IO ()

copyIn :: Filler
copyIn _ (Storage _ buffer bytes) source =
  withUniqueArrayPtr buffer $ \to -> unsafeUseAsCString source $ \from ->
    copyBytes (castPtr to) from bytes

data HostArray = forall sh e. (Shape sh, Elt e) => HostArray (Element e) (Extents sh) !(Array sh e)

makeInput :: Filler -> ByteString -> Input -> IO HostArray
makeInput fill payload input = withType (inputType input) $ \element sizes -> do
  array <- Sugar.allocateArray (shapeOf sizes)
  HostArray element sizes array <$ fill input (storageOf array) (Bytes.drop (offset input) payload)

typed :: Element e -> Extents sh -> HostArray -> Array sh e
typed element sizes (HostArray e s array)
  | Refl <- sameElement element e, Refl <- sameRank sizes s = array

embed :: HostArray -> Term
embed (HostArray element sizes array) = Term element (Of sizes (use array))

-- | Strict, so that the tuple keeps no other array alive.
tupleOf :: Tuple arrays -> [HostArray] -> arrays
tupleOf Empty _ = ()
tupleOf (One element sizes) arrays = typed element sizes (head arrays)
tupleOf (Pair a b) arrays = first `seq` second `seq` (first, second)
  where
    (left, right) = halves arrays
    (first, second) = (tupleOf a left, tupleOf b right)

arraysIn :: Tuple arrays -> arrays -> [HostArray]
arraysIn Empty _ = []
arraysIn (One element sizes) array = [HostArray element sizes array]
arraysIn (Pair a b) (first, second) = arraysIn a first <> arraysIn b second

-- | This is what makes Accelerate copy a result from the device.
bytesOf :: HostArray -> IO ByteString
bytesOf (HostArray _ _ array) = case storageOf array of
  Storage _ buffer size ->
    withUniqueArrayPtr buffer $ \from -> Bytes.packCStringLen (castPtr from, size)

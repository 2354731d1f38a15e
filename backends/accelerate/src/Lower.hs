-- | A whole program as one Accelerate function.
module Lower (Function (..), lower) where

import Data.Array.Accelerate (Acc, Arrays)
import qualified Data.Array.Accelerate as A
import Data.List (foldl')
import Data.Map (Map, (!))
import qualified Data.Map as Map
import Ops (apply)
import Program
import Term

-- | It takes a term for each of the program's inputs.
data Function = forall b. Arrays b => Function (Tuple b) ([Term] -> Acc b)

-- | Each name's term, and whether its readers may fuse it.
type Scope = Map Name (Term, Bool)

lower :: Program -> Function
lower program@Program {..} = withTuple (map (types !) outputs) $ \to ->
  Function to $ \terms ->
    let start = bind (map inputName inputs) terms Map.empty
     in pack to (termsOf outputs (foldl' (step types) start statements))
  where
    types = typesOf program

bind :: [Name] -> [Term] -> Scope -> Scope
bind names terms scope = Map.fromList (zip names (map (,False) terms)) <> scope

termsOf :: [Name] -> Scope -> [Term]
termsOf names scope = [fst (scope ! name) | name <- names]

-- | With compute at each use, and not at the definition, a kernel's code does not depend on what
-- else is in scope. So Accelerate finds it in its cache whatever program it turns up in.
operand :: (Term, Bool) -> Term
operand (term, True) = term
operand (Term element (Of sizes array), False) = Term element (Of sizes (A.compute array))

step :: Map Name Type -> Scope -> Statement -> Scope
step _ scope (Compute op) =
  Map.insert (opName op) (apply op (map (operand . (scope !)) (operands op)), fused op) scope
step types scope (Repeat Loop {..}) = withTuple (map (types !) initial) $ \carried ->
  let pass (A.T2 count arrays) =
        let inner = foldl' (step types) (bind parameters (unpack carried arrays) scope) body
         in A.T2 (A.map (+ 1) count) (pack carried (termsOf yields inner))
      start = A.T2 (A.unit 0) (pack carried (termsOf initial scope))
      end = A.awhile (A.map (A.< A.constant passes) . A.afst) pass start
   in bind results (unpack carried (A.asnd end)) scope

-- | A program as a training script runs it: the host repeats one compiled step for each pass of an
-- outermost loop. export_stages.cpp divides a program in the same way.
module Stages (Stage (..), stagesOf) where

import Data.Map ((!))
import Data.Set (Set)
import qualified Data.Set as Set
import Program

data Stage = Stage
  { -- | The statements between two loops, or a loop's body, whose parameters are its first inputs.
    part :: Program,
    repeated :: Maybe Loop,
    -- | The names that later stages or the outputs need.
    kept :: Set Name
  }

stagesOf :: Program -> [Stage]
stagesOf program = fst (foldr stage ([], Set.fromList (outputs program)) (split (statements program)))
  where
    stage block (later, needed) = (this : later, needed <> freeIn block)
      where
        this = case block of
          [Repeat loop@Loop {..}] ->
            let free = freeIn [Repeat loop {initial = []}]
             in Stage (partOf (parameters <> Set.toList free) body yields) (Just loop) needed
          _ ->
            let made = Set.fromList (concatMap defined block) `Set.intersection` needed
             in Stage (partOf (Set.toList (freeIn block)) block (Set.toList made)) Nothing needed
    partOf names block wanted =
      Program [Input name (types ! name) 0 False False | name <- names] block wanted SeveralArguments
    types = typesOf program

-- | Each loop by itself, and the ops between loops together.
split :: [Statement] -> [[Statement]]
split = foldr add []
  where
    add op@(Compute _) (block@(Compute _ : _) : rest) = (op : block) : rest
    add statement rest = [statement] : rest

-- | The names that the statements read and do not define.
freeIn :: [Statement] -> Set Name
freeIn block = Set.fromList (concatMap namesRead block) Set.\\ Set.fromList (concatMap bound block)
  where
    bound statement@(Repeat Loop {..}) = defined statement <> parameters <> concatMap bound body
    bound statement = defined statement

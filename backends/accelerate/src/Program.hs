-- | Requests, and the programs in them.
module Program
  ( Name,
    Type (..),
    Input (..),
    Op (..),
    Loop (..),
    Statement (..),
    Program (..),
    Stress (..),
    Request (..),
    Call (..),
    attribute,
    defined,
    discarded,
    namesRead,
    restrictTo,
    typesOf,
  )
where

import Data.Aeson
import Data.Aeson.Types (Parser, parseEither)
import Data.List (find, foldl')
import Data.Map (Map, (!))
import qualified Data.Map as Map
import qualified Data.Set as Set
import Data.Text (Text)

type Name = Text

data Type = Type {dtype :: Text, extents :: [Int]} deriving (Eq)

data Input = Input
  { inputName :: Name,
    inputType :: Type,
    offset :: Int,
    external :: Bool,
    -- | It becomes part of the term, with @use@, and is no argument.
    embedded :: Bool
  }
  deriving (Eq)

data Op = Op
  { opName :: Name,
    operation :: Text,
    result :: Type,
    operands :: [Name],
    fused :: Bool,
    via :: Text,
    fields :: Object
  }
  deriving (Eq)

data Loop = Loop
  { passes :: Int,
    initial, parameters, yields, results :: [Name],
    body :: [Statement]
  }
  deriving (Eq)

data Statement = Compute Op | Repeat Loop deriving (Eq)

-- | How a program is handed to Accelerate; see docs/accelerate.md.
data Call = OneArgument | SeveralArguments | NoArguments | Steps deriving (Eq)

-- | All that decides what is compiled.
data Program = Program
  { inputs :: [Input],
    statements :: [Statement],
    outputs :: [Name],
    call :: Call
  }
  deriving (Eq)

-- | Launches are counted from the start of a run, since statements only build a term.
data Stress = Stress
  { nursery :: Maybe Int,
    lazyCollector :: Bool,
    cap :: Maybe Int,
    -- | Launches and microseconds.
    stalls :: [(Int, Int)],
    -- | The launch that each follows, or nothing for every launch.
    collections :: [Maybe Int]
  }

data Request = Start Text | Prepare Int Program Stress | Run Int

instance FromJSON Request where
  parseJSON = withObject "request" $ \request ->
    request .: "type" >>= \case
      ("start" :: Text) -> Start <$> request .: "device"
      "run" -> Run <$> request .: "id"
      _ -> do
        block <- request .: "statements"
        settings <- request .: "settings"
        Prepare <$> request .: "id" <*> parseProgram block <*> parseStress settings block

-- | Parses those statements of the block whose op is the given one.
each :: Text -> (Object -> Parser a) -> [Object] -> Parser [a]
each wanted parse block = mapM parse [s | s <- block, field "op" s == wanted]

field :: FromJSON a => Key -> Object -> a
field key = either error id . parseEither (.: key)

-- | One of the op's keys, such as its axis.
attribute :: FromJSON a => Key -> Op -> a
attribute key = field key . fields

parseType :: Object -> Parser Type
parseType s = Type <$> s .: "dtype" <*> s .: "shape"

hasHint :: Text -> Object -> Parser Bool
hasHint hint s = elem hint <$> s .:? "hints" .!= []

parseVia :: Object -> Parser Text
parseVia s = s .:? "via" .!= ""

parseProgram :: [Object] -> Parser Program
parseProgram block =
  Program <$> each "input" input block <*> parseBlock block
    <*> (concat <$> each "output" (.: "args") block)
    <*> (callNamed . find (/= "") <$> each "output" parseVia block)
  where
    input s =
      Input <$> s .: "name" <*> parseType s <*> s .: "offset" <*> hasHint "external" s
        <*> ((== "use") <$> parseVia s)
    callNamed = \case
      Just "run" -> NoArguments
      Just "run_n" -> SeveralArguments
      Just "steps" -> Steps
      _ -> OneArgument

parseBlock :: [Object] -> Parser [Statement]
parseBlock = fmap concat . mapM statement
  where
    statement s =
      s .: "op" >>= \case
        "loop" -> pure . Repeat <$> loop s
        name | name `elem` ["input", "output", "stall", "collect"] -> pure []
        name -> pure . Compute <$> op name s
    op name s =
      Op <$> s .: "name" <*> pure name <*> parseType s <*> s .: "args" <*> hasHint "fused" s
        <*> parseVia s
        <*> pure s
    loop s =
      Loop <$> s .: "passes" <*> s .: "args" <*> s .: "parameters" <*> s .: "yields"
        <*> s .: "results"
        <*> (s .: "body" >>= parseBlock)

parseStress :: Object -> [Object] -> Parser Stress
parseStress settings block = do
  flat <- flatten block
  Stress <$> settings .:? "nursery" <*> settings .: "lazy_gc" <*> settings .:? "cap"
    <*> each "stall" (\s -> (,) <$> s .: "launch" <*> s .: "microseconds") flat
    <*> each "collect" (.:? "launch") flat
  where
    flatten outer = (outer <>) . concat <$> each "loop" (\s -> s .: "body" >>= flatten) outer

defined :: Statement -> [Name]
defined (Compute op) = [opName op]
defined (Repeat loop) = results loop

namesRead :: Statement -> [Name]
namesRead (Compute op) = operands op
namesRead (Repeat Loop {..}) = initial <> yields <> concatMap namesRead body

typesOf :: Program -> Map Name Type
typesOf Program {..} = foldl' add (Map.fromList [(inputName i, inputType i) | i <- inputs]) statements
  where
    add types (Compute op) = Map.insert (opName op) (result op) types
    add types (Repeat Loop {..}) =
      let carried = Map.fromList (zip parameters initial <> zip results initial)
       in foldl' add (Map.map (types !) carried <> types) body

-- | The values that are neither read nor output.
discarded :: Program -> [Name]
discarded Program {..} = [name | s <- statements, unused s, name <- defined s]
  where
    unused = all (`Set.notMember` used) . defined
    used = Set.fromList (outputs <> concatMap namesRead statements)

-- | The part of a program that the named values depend on, with them as its outputs.
restrictTo :: [Name] -> Program -> Program
restrictTo wanted Program {..} =
  Program (filter ((`Set.member` needed) . inputName) inputs) kept wanted call
  where
    (kept, needed) = foldr visit ([], Set.fromList wanted) statements
    visit s (later, names)
      | any (`Set.member` names) (defined s) = (s : later, names <> Set.fromList (namesRead s))
      | otherwise = (later, names)

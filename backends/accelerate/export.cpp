#include "backends/accelerate/export.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "backends/accelerate/export_terms.h"
#include "program/edit.h"

namespace gpufuzz::accelerate {
namespace {

constexpr const char* kPreamble =
    R"({-# LANGUAGE FlexibleContexts, GADTs, ScopedTypeVariables, TypeOperators #-}
-- Optimisation would merge equal terms, and share inputs between the rounds.
{-# OPTIONS_GHC -O0 #-}
import Control.Exception (evaluate)
import Control.Monad (forM)
import Data.Array.Accelerate as A
import Data.Array.Accelerate.Data.Bits
import Data.List (zip4)
import Prelude as P
import System.Exit (exitFailure)
)";

constexpr const char* kGpuImports = R"(import Control.Concurrent
import Data.Array.Accelerate.Array.Remote.LRU (insertUnmanaged, reclaim)
import Data.Array.Accelerate.LLVM.PTX
import Data.Array.Accelerate.LLVM.PTX.Foreign (Context (..), PTX (..))
import Data.Array.Accelerate.LLVM.State (evalLLVM)
import Data.Array.Accelerate.Lifetime (addFinalizer, unsafeGetValue)
import Foreign (FunPtr, Storable, ptrToWordPtr, sizeOf)
import qualified Foreign.CUDA.Driver as CUDA
import System.Mem (performGC)
import System.Posix.DynamicLinker (DL (Default), dlsym)
)";

constexpr const char* kLendingImports =
    R"(import Data.Array.Accelerate.Array.Data (ArrayData, SingleArrayDict (..), singleArrayDict)
import Data.Array.Accelerate.Array.Unique (UniqueArray, uniqueArrayData, withUniqueArrayPtr)
import qualified Data.Array.Accelerate.Representation.Array as R
import Data.Array.Accelerate.Representation.Elt (bytesElt)
import Data.Array.Accelerate.Representation.Type (TupR (..), TypeR)
import qualified Data.Array.Accelerate.Sugar.Array as S
import Data.Array.Accelerate.Sugar.Elt (eltR)
import Data.Array.Accelerate.Type (ScalarType (..))
import Data.IORef
import Foreign (castPtr)
)";

constexpr const char* kWrong = R"(
-- The elements that differ from the expected ones by more than rounding can.
wrong :: (P.Real e, Show e) => String -> [e] -> [e] -> [Double] -> [String]
wrong name actual expected radii =
  [ name P.++ "[" P.++ show i P.++ "] is " P.++ show a P.++ ", expected " P.++ show b
  | (i, a, b, radius) <- Data.List.zip4 [0 :: Int ..] actual expected (radii P.++ repeat 0)
  , a P./= b, radius P.< 1/0, abs (P.toRational a - P.toRational b) P.> P.toRational radius ]
)";

constexpr const char* kCollector = R"(
-- Collects garbage after some launches. Accelerate takes this lock between any two.
collectAfter :: (Word64 -> Bool) -> PTX -> Word64 -> Word64 -> IO ()
collectAfter chosen ptx first seen = do
  made <- withMVar (ptxStreamReservoir ptx) $ \_ -> do
    yield
    made <- P.subtract first <$> launches
    sequence_ [performGC >> yield >> yield >> yield | P.any (chosen . P.pred) [seen + 1 .. made]]
    pure made
  collectAfter chosen ptx first made

launches :: IO Word64
launches = dlsym Default "gpufuzz_launches" >>= callLaunches
foreign import ccall unsafe "dynamic" callLaunches :: FunPtr (IO Word64) -> IO Word64
)";

constexpr const char* kStall = R"(
-- Makes a launch or copy, counted from now, start some microseconds late, as a busy GPU may.
stall :: Word32 -> Word32 -> IO ()
stall launch time = dlsym Default "gpufuzz_stall" >>= \f -> callStall f launch time
foreign import ccall unsafe "dynamic"
  callStall :: FunPtr (Word32 -> Word32 -> IO ()) -> Word32 -> Word32 -> IO ()
)";

constexpr const char* kMemory = R"(
-- Caps the device's memory, and fills fresh blocks with a marker. 0 switches either off.
stressMemory :: Word64 -> Word32 -> IO ()
stressMemory cap marker = dlsym Default "gpufuzz_memory" >>= \f -> callMemory f cap marker
foreign import ccall unsafe "dynamic"
  callMemory :: FunPtr (Word64 -> Word32 -> IO ()) -> Word64 -> Word32 -> IO ()
)";

constexpr const char* kLending = R"(
-- Puts an array into device memory of our own, which we take back when the array has died.
lent :: forall sh e. (Shape sh, Elt e) => PTX -> IORef [String] -> Array sh e -> IO (Array sh e)
lent ptx early array@(S.Array (R.Array _ payload)) = array <$ lend (eltR @e) payload
  where
    bytes = arraySize array * bytesElt (eltR @e)
    lend :: TypeR t -> ArrayData t -> IO ()
    lend (TupRpair a _) (x, _) = lend a x
    lend (TupRsingle (SingleScalarType t)) x | SingleArrayDict <- singleArrayDict t = do
      block <- CUDA.mallocArray bytes :: IO (CUDA.DevicePtr Word8)
      withUniqueArrayPtr x $ \from -> CUDA.pokeArray bytes (castPtr from) block
      let address = P.fromIntegral (ptrToWordPtr (CUDA.useDevicePtr block))
      dlsym Default "gpufuzz_lend" >>= \f -> callLend f address (P.fromIntegral bytes)
      evalLLVM ptx (insertUnmanaged (ptxMemoryTable ptx) t x (CUDA.castDevPtr block))
      addFinalizer (uniqueArrayData x) $ do
        inUse <- dlsym Default "gpufuzz_take_back" >>= \f -> callTakeBack f address
        modifyIORef early (["an array died while a queued kernel used it" | inUse P./= 0] P.++)
foreign import ccall unsafe "dynamic"
  callLend :: FunPtr (Word64 -> Word64 -> IO ()) -> Word64 -> Word64 -> IO ()
foreign import ccall unsafe "dynamic"
  callTakeBack :: FunPtr (Word64 -> IO Word32) -> Word64 -> IO Word32
)";

constexpr const char* kGpuStart = R"(  CUDA.initialise []
  gpu <- CUDA.device 0
  ptx <- CUDA.props gpu >>= \properties -> createTargetForDevice gpu properties []
  CUDA.set (unsafeGetValue (deviceContext (ptxContext ptx)))
)";

constexpr const char* kEmptyPool =
    R"(    -- With an empty pool, a block that is freed is the next one to be used.
    CUDA.sync >> performGC >> evalLLVM ptx (reclaim (ptxMemoryTable ptx))
)";

constexpr const char* kVerdict = R"(  let failed = P.filter (P.not . P.null) rounds
  mapM_ putStrLn (P.take 5 (concat failed))
  putStrLn (show (P.length failed) P.++ " of " P.++ show (P.length rounds) P.++ " rounds are wrong")
  sequence_ [exitFailure | P.not (P.null failed)]
)";

/// GHC takes minutes over a long list, and no time over a long string.
std::string list_of(const std::vector<std::string>& items) {
  const std::string text = "[" + join(items, ",") + "]";
  return items.size() <= 64 || text.find('/') != std::string::npos ? text
                                                                   : "(read \"" + text + "\")";
}

std::string elements_of(const Bytes& bytes, DType dtype, DType written_as) {
  std::vector<std::string> items;
  for (size_t at = 0; at < bytes.size(); at += size_of(dtype)) {
    items.push_back(element_literal(load_element(&bytes[at], dtype), written_as));
  }
  return list_of(items);
}

std::string host_array(const Input& input, size_t data_set) {
  std::string shape = "Z";
  for (const int64_t extent : input.type.shape) {
    shape += fmt::format(" :. {}", extent);
  }
  Bytes bytes;
  append_data(input.data_in(data_set), input.type, bytes);
  return fmt::format("(fromList ({}) {} :: {})", shape,
                     elements_of(bytes, input.type.dtype, input.type.dtype), term_type(input.type));
}

std::string check_of(const NamedArray& output, const std::string& actual) {
  const DType dtype = output.array->type.dtype;
  std::vector<std::string> radii;
  for (const double radius : stored_radii(*output.array)) {
    radii.push_back(element_literal({.real = radius}, DType::F64));
  }
  const bool truth = dtype == DType::Bool;
  return fmt::format(
      "wrong \"{}\" ({}toList {}) {} {}", output.name, truth ? "P.fromEnum <$> " : "", actual,
      elements_of(array_to_bytes(*output.array), dtype, truth ? DType::U8 : dtype), list_of(radii));
}

Names discarded_values(const Program& program) {
  std::set<Name> used;
  for (const Statement& statement : program.statements) {
    const Names read = is_stress(statement) ? Names() : names_read(statement);
    used.insert(read.begin(), read.end());
  }
  Names discarded;
  for (const Statement& statement : program.statements) {
    Names names;
    std::ranges::transform(values_defined(statement), std::back_inserter(names), &Value::name);
    if (!statement.is<Input>() &&
        std::ranges::none_of(names, [&](const Name& name) { return used.contains(name); })) {
      discarded.insert(discarded.end(), names.begin(), names.end());
    }
  }
  return discarded;
}

/// What its outputs depend on, or else what the named values do.
Program needed_part(Program program, const Names& instead = {}) {
  erase_statements(program.statements, [&](const Statement& statement) {
    return is_stress(statement) || (statement.is<Output>() && !instead.empty());
  });
  if (!instead.empty()) {
    program.statements.emplace_back().body = Output{instead};
  }
  remove_dead(program.statements);
  return program;
}

std::string arguments_of(const Program& part) {
  std::string arguments;
  for_each<Input>(part.statements, [&](const Input& x) { arguments += " " + variable(x.name); });
  return arguments.empty() ? " ()" : arguments;
}

class MainWriter {
 public:
  explicit MainWriter(const Exported& exported)
      : exported_(exported),
        program_(exported.source.program),
        gpu_(exported.device != "interpreter") {
    if (!gpu_) {
      return;
    }
    discarded_ = discarded_values(program_);
    for_each<Input>(program_.statements, [&](const Input& input) { lends_ |= is_lent(input); });
    for_each<Stall>(program_.statements, [&](const Stall& stall) {
      stalls_ += fmt::format("    stall {} {}\n", stall.launch, stall.length.count());
    });
    std::vector<std::string> launches;
    bool always = false;
    for_each<Collect>(program_.statements, [&](const Collect& collect) {
      always |= !collect.launch;
      launches.push_back(std::to_string(collect.launch.value_or(0)));
    });
    collections_ = always             ? "(const True)"
                   : launches.empty() ? ""
                                      : fmt::format("(`P.elem` [{}])", join(launches));
    const Settings& settings = program_.settings;
    if (settings.cap || settings.poison) {
      memory_ = fmt::format("  stressMemory {} {:#x}\n", settings.cap.value_or(0),
                            settings.poison ? marker_word(*settings.poison) : 0);
    }
  }

  std::string write() const {
    std::string text = comment_on(exported_, "-- ") + command() +
                       (lends_ ? "{-# LANGUAGE TypeApplications #-}\n" : "") + kPreamble +
                       (gpu_ ? kGpuImports : "import Data.Array.Accelerate.Interpreter (runN)\n") +
                       (lends_ ? kLendingImports : "") + "\n" +
                       define_function("program", needed_part(program_));
    if (!discarded_.empty()) {
      text += "\n" + define_function("unwanted", needed_part(program_, discarded_));
    }
    return text + main() + kWrong + (stalls_.empty() ? "" : kStall) +
           (collections_.empty() ? "" : kCollector) + (memory_.empty() ? "" : kMemory) +
           (lends_ ? kLending : "");
  }

 private:
  bool is_lent(const Input& input) const {
    return gpu_ && input.placement.hints.has(Hint::External) && input.type.bytes() > 0;
  }

  std::string command() const {
    const Settings& settings = program_.settings;
    const bool preloads = lends_ || !(stalls_ + collections_ + memory_).empty();
    const std::string nursery =
        settings.nursery   ? fmt::format(" +RTS -A{}", std::max<uint64_t>(*settings.nursery, 32768))
        : settings.lazy_gc ? " +RTS -A64m"
                           : "";
    return fmt::format("--\n--   ghc -threaded -rtsopts Main.hs\n--   {}./Main{}\n",
                       preloads ? "CUDA_DEVICE_MAX_CONNECTIONS=32 " + preload_command() + " " : "",
                       nursery);
  }

  std::string main() const {
    std::string text = "\nmain :: IO ()\nmain = do\n";
    text += gpu_ ? kGpuStart + memory_ + "  compiled <- evaluate (runNWith ptx program)\n"
                 : "  let compiled = runN program\n";
    text += lends_ ? "  early <- newIORef []\n" : "";
    const size_t data_sets = exported_.expected.size();
    text += fmt::format("  rounds <- forM [0 .. {} :: Int] $ \\number -> do\n",
                        (gpu_ ? 10 : 1) * data_sets - 1);
    text += gpu_ ? kEmptyPool : "";
    text += collections_.empty() ? "" : "    first <- launches\n";
    text += stalls_;
    if (!collections_.empty()) {
      text += fmt::format("    collector <- forkIO (collectAfter {} ptx first 0)\n", collections_);
    }
    return text + round() + kVerdict;
  }

  /// An expression with one alternative for each data set.
  template <class Write>
  std::string by_data_set(Write write) const {
    std::vector<std::string> choices;
    for (size_t i = 0; i < exported_.expected.size(); ++i) {
      choices.push_back(write(i));
    }
    return choices.size() == 1 ? choices[0]
                               : fmt::format("(cycle [{}] P.!! number)", join(choices));
  }

  std::string round() const {
    std::string text;
    Names all = discarded_;
    std::ranges::transform(outputs_of(program_), std::back_inserter(all), &Value::name);
    const Program used = needed_part(program_, all);
    for_each<Input>(used.statements, [&](const Input& input) {
      const std::string array = by_data_set([&](size_t i) { return host_array(input, i); });
      text += is_lent(input)
                  ? fmt::format("    {} <- lent ptx early {}\n", variable(input.name), array)
                  : fmt::format("    {} <- evaluate {}\n", variable(input.name), array);
    });
    if (!discarded_.empty()) {
      const Program unwanted = needed_part(program_, discarded_);
      text += fmt::format("    _ :: {} <- runNAsyncWith ptx unwanted{} >>= wait\n",
                          result_type_of(unwanted), arguments_of(unwanted));
    }
    std::vector<std::string> results;
    std::vector<std::string> checks;
    for (size_t output = 0; output < exported_.expected[0].size(); ++output) {
      results.push_back(fmt::format("result{}", output + 1));
      checks.push_back(by_data_set(
          [&](size_t i) { return check_of(exported_.expected[i][output], results.back()); }));
    }
    text += fmt::format("    {} <- evaluate (compiled{})\n", tuple(results, false),
                        arguments_of(needed_part(program_)));
    text += fmt::format("    let errors = {}\n", join(checks, "\n          P.++ "));
    text += "    _ <- evaluate (P.length errors)\n";
    text += collections_.empty() ? "" : "    killThread collector\n";
    return text + (lends_ ? "    (errors P.++) <$> atomicModifyIORef early (\\seen -> ([], seen))\n"
                          : "    pure errors\n");
  }

  const Exported& exported_;
  const Program& program_;
  bool gpu_;
  bool lends_ = false;
  Names discarded_;
  std::string stalls_;
  std::string collections_;
  std::string memory_;
};

}  // namespace

Capabilities declared(const std::string& /*runtime*/, const std::string& /*device*/) {
  Capabilities backend = basic_capabilities();
  backend.accuracy = {.flush_to_zero = true, .fast_math = true, .reassociates = true};
  backend.huge_bytes = 0;
  backend.lazy = true;
  for (const Op op : {Op::Alias, Op::Update, Op::SliceAt, Op::UpdateAt, Op::Sort}) {
    backend.dtypes_of(op) = {};
  }
  return backend;
}

std::string write_program(const Exported& exported) { return MainWriter(exported).write(); }

}  // namespace gpufuzz::accelerate

#include <cmath>

#include "generators/gmm.h"
#include "program/case_limits.h"
#include "program/files.h"
#include "program/number_table.h"

namespace gpufuzz {
namespace {

class GmmReader {
 public:
  /// Only the extents are read at first, so that a problem past the limits is refused at once.
  explicit GmmReader(const std::filesystem::path& path)
      : path_(path), text_(read_text_file(path)), cells_(parse_number_table(text_, path, 3)) {}

  void read_the_rest() { cells_ = parse_number_table(text_, path_); }

  int64_t take_extent(const char* what) {
    const int64_t extent = take(what, DType::I64).integer;
    if (extent < 1 || extent > limits::kArrayElements) {
      fail(std::string(what) + " must be from 1 to 16,777,216");
    }
    return extent;
  }

  Number take(const char* what, DType dtype) {
    if (next_ == cells_.size()) {
      fail(std::string("the file ends before the end of ") + what +
           "; it holds D K N, the alphas, means, icf and points, and gamma m");
    }
    const Number number = parse_cell(cells_[next_++], dtype, path_);
    if (!std::isfinite(number.real)) {
      fail(std::string(what) + " must be finite");
    }
    return number;
  }

  Literal take_array(const char* what, int64_t count, DType dtype) {
    Literal literal;
    for (int64_t i = 0; i < count; ++i) {
      literal.values.push_back(take(what, dtype));
    }
    return literal;
  }

  void expect_end() {
    if (next_ < cells_.size()) {
      ++next_;
      fail("there are more numbers than D, K and N call for");
    }
  }

  /// At the line of the number that was taken last.
  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(path_, next_ == 0 ? 1 : cells_[next_ - 1].line, cause);
  }

 private:
  std::filesystem::path path_;
  std::string text_;
  std::vector<Cell> cells_;
  size_t next_ = 0;
};

}  // namespace

GmmProblem read_gmm(const std::filesystem::path& path, DType dtype) {
  GmmReader reader(path);
  GmmProblem problem{dtype, reader.take_extent("D"), reader.take_extent("K"),
                     reader.take_extent("N")};
  const auto [d, k, n] = std::array{problem.dimensions, problem.components, problem.points};
  if (static_cast<double>(k * d) * static_cast<double>(std::max(n, d)) > limits::kArrayElements) {
    reader.fail("K x N x D is past the limit of 16,777,216 elements in one array");
  }
  reader.read_the_rest();
  problem.alphas = reader.take_array("the alphas", k, dtype);
  problem.means = reader.take_array("the means", k * d, dtype);
  problem.icf = reader.take_array("the icf rows", k * problem.factor_count(), dtype);
  problem.x = reader.take_array("the points", n * d, dtype);
  problem.gamma = reader.take("gamma", DType::F64).real;
  problem.m = reader.take("m", DType::F64).real;
  if (problem.gamma <= 0 || problem.m <= -2) {
    reader.fail("the Wishart prior needs gamma above 0 and m above -2");
  }
  reader.expect_end();
  return problem;
}

}  // namespace gpufuzz

# shellcheck shell=bash
# What the scripts in ci/checks share. It leaves them in the root of the checkout.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
source ci/packages.sh

results=$(mktemp -d)
chmod 755 "$results"
# shellcheck disable=SC2034
gpufuzz=$PWD/build/gpufuzz
before_exit() { :; }
finish() {
  local status=$?
  before_exit
  if ((status == 0 || status == 77)); then
    rm -rf "$results"
  else
    echo "The results are kept in $results." >&2
  fi
}
trap finish EXIT

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

skip() {
  echo "Skipped: $1"
  exit 77
}

# build FOLDER TARGET [CMAKE ARGUMENTS]
build() {
  need_for_build
  install_missing
  configure "$1" "${@:3}"
  cmake --build "$1" --target "$2" --parallel "$(build_jobs)"
}

# run_without_skips FILTER: these tests, each of which has to find its runtime.
run_without_skips() {
  build/gpufuzz-tests --gtest_filter="$1" | tee "$results/tests"
  ! grep -F SKIPPED "$results/tests" || fail "a test lacked its runtime"
  grep -qF '[       OK ]' "$results/tests" || fail "no test is named $1"
}

# expect_status STATUS COMMAND...
expect_status() {
  local status=0
  "${@:2}" || status=$?
  ((status == $1)) || fail "the status is $status, and not $1: ${*:2}"
}

# field FOLDER EXPRESSION: a Python expression of `s`, which is that folder's summary.
field() {
  python3 -c 'import json, sys; s = json.load(sys.stdin); print(eval(sys.argv[1]))' "$2" <"$1/summary.json"
}

# expect_finding FOLDER GPUFUZZ...: run in that folder, it finds and reduces the founding bug.
expect_finding() {
  (cd "$1" && expect_status 1 "${@:2}" --fault early-release --seed 1 --max-findings 1 --out found)
  [[ $(field "$1/found" '[f["statements"] <= 10 and f["fails"] == 20 for f in s["findings"]]') == '[True]' ]] ||
    fail "early-release was not reduced to a few statements that always fail"
}

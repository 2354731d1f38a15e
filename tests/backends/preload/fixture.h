#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/support/commands.h"

namespace gpufuzz::testing {

/// What makes a child load the stand-in for the driver, which stands in for the Sanitizer API too.
Environment stand_in_environment();

/// The command that runs `script`; cuda_script.cpp lists the statements.
std::vector<std::string> script_command(const std::string& script,
                                        const std::string& route = "lookup-v2");

/// A test that runs once on the stand-in and once, if there is one, on the GPU.
class OnEachDriver : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  Environment driver_environment() const;

  Scratch folder;
};

#define GPUFUZZ_ON_EACH_DRIVER(Suite)                                      \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::Values("StandIn", "Gpu"), \
                           [](const auto& driver) { return driver.param; })

}  // namespace gpufuzz::testing

#pragma once

#include "reports/digest.h"

// The text of each report. write_summary() writes them all.
namespace gpufuzz {

/// One page with no script, which loads nothing else.
std::string html_report(const Digest& digest);

/// It stays below the 1 MiB that a step summary of GitHub Actions may have.
std::string markdown_report(const Digest& digest);

/// A new finding is a failure, a known one is skipped, and a problem is an error.
std::string junit_report(const Digest& digest);

/// A row for each finding.
std::string csv_report(const Digest& digest);

}  // namespace gpufuzz

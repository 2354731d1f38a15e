#include <algorithm>
#include <fstream>
#include <set>
#include <sstream>

#include "harness/cli/command_line.h"
#include "harness/triage/failure_queue.h"
#include "program/files.h"
#include "reports/combine.h"

namespace gpufuzz {
namespace {

using Path = std::filesystem::path;

struct MergeFlags {
  std::vector<std::string> folders;
  Flag out;
  Flag previous;
};

/// A result folder as it was before anything was written, since the merged one may lie inside it.
struct FolderToMerge {
  Path path;
  Path place;  ///< In the merged folder.
  std::set<Path> files;
  Summary summary;
};

void find_results(const Path& folder, std::vector<Path>& found) {
  std::error_code unreadable;
  if (exists(folder / kSummaryName, unreadable)) {
    return found.push_back(folder);
  }
  std::set<Path> inside;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    if (entry.is_directory() && !entry.is_symlink()) {
      inside.insert(entry.path());
    }
  }
  for (const Path& inner : inside) {
    find_results(inner, found);
  }
}

/// Links are left out, since they could lead anywhere, and so are the drafts of write_file().
std::set<Path> files_of(const Path& folder) {
  std::set<Path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && !entry.is_symlink() && entry.path().extension() != ".part") {
      files.insert(entry.path().lexically_relative(folder));
    }
  }
  return files;
}

/// Below runs/, as much of its path as stays inside, and a number if that is taken.
Path place_for(const Path& folder, const Path& common, std::set<Path>& taken) {
  const Path below = weakly_canonical(absolute(folder)).lexically_relative(common);
  for (int number = 1;; ++number) {
    Path place = ("runs" / below).lexically_normal();
    place += number_suffix(number);
    if (taken.insert(place).second) {
      return place;
    }
  }
}

Path common_parent(const std::vector<FolderToMerge>& folders) {
  Path common = weakly_canonical(absolute(folders.front().path)).parent_path();
  for (const FolderToMerge& folder : folders) {
    const Path parent = weakly_canonical(absolute(folder.path)).parent_path();
    while (*parent.lexically_relative(common).begin() == "..") {
      common = common.parent_path();
    }
  }
  return common;
}

std::vector<FolderToMerge> read_folders(const std::vector<Path>& given) {
  std::vector<FolderToMerge> folders;
  for (Path path : given) {
    if (path.filename() == kSummaryName || !path.has_filename()) {
      path = path.has_parent_path() ? path.parent_path() : ".";
    }
    if (is_regular_file(path)) {
      throw InputError(path, 0, "is a file; merge takes result folders");
    }
    std::vector<Path> found;
    find_results(path, found);
    for (const Path& folder : found) {
      // The summary comes first: if its run is alive, every file that it names exists by then.
      Summary summary = load_summary(folder);
      folders.push_back({folder, {}, files_of(folder), std::move(summary)});
    }
    if (found.empty()) {
      const char* cause =
          exists(path) ? "it is missing: it holds no summary.json" : "it is missing";
      folders.push_back({path, {}, {}, {.jobs = 0, .error = cause}});
    }
  }
  const Path common = common_parent(folders);
  std::set<Path> taken;
  for (FolderToMerge& folder : folders) {
    folder.place = place_for(folder.path, common, taken);
  }
  return folders;
}

/// Drops from the list any file that has gone, as a live run's pending case does.
void copy_folder(FolderToMerge& folder, const Path& out) {
  std::erase_if(folder.files, [&](const Path& file) {
    const std::ifstream source(folder.path / file, std::ios::binary);
    if (!source) {
      return true;
    }
    std::ostringstream content;
    content << source.rdbuf();
    const Path copy = out / folder.place / file;
    std::error_code reported_by_the_write;
    create_directories(copy.parent_path(), reported_by_the_write);
    write_file(copy, content.str());
    return false;
  });
}

/// The user's own worker, if the command names one. Nothing else of it is trusted to be the same.
std::string worker_in(const std::string& replay) {
  const std::vector<std::string> words = split_command(replay);
  return words.size() == 5 && words[3] == "--worker" ? words[4] : "";
}

/// Points the summary's paths and commands at the copies, and notes the files that it lacks.
MergeInput relocate(FolderToMerge folder, const Path& out, std::vector<std::string>& lost) {
  Summary& summary = folder.summary;
  if (folder.files.contains(kPendingName)) {
    summary.unsorted.emplace_back(kPendingName);
    ++summary.unsorted_cases;
  }
  for (Finding& finding : summary.findings) {
    if (!folder.files.contains(finding.reduced)) {
      lost.push_back((folder.path / finding.reduced).string() +
                     " is missing, and was the repro of " + finding.id);
    }
    finding.for_each_path([&](Path& path) { path = path.empty() ? path : folder.place / path; });
    const auto history = std::ranges::find(finding.files, kHistoryLabel, &Attachment::label);
    finding.replay =
        replay_command_for(out / (history != finding.files.end() ? history->path : finding.reduced),
                           worker_in(finding.replay));
  }
  for (Path& path : summary.unsorted) {
    path = folder.place / path;
  }
  for (LostCase& kept : summary.lost) {
    kept.path = folder.place / kept.path;
  }
  for (Summary& part : summary.parts) {
    part.folder = folder.place / part.folder;
  }
  summary.folder = folder.place;
  return {folder.path, std::move(summary)};
}

/// A night's folder holds its merged report in a folder of its own.
Summary load_previous(const Path& folder) {
  return load_summary(!exists(folder / kSummaryName) && exists(folder / "report" / kSummaryName)
                          ? folder / "report"
                          : folder);
}

/// Copies the result folders, and writes one set of reports for them all. Once that is done, it
/// throws EnvironmentError if a run is missing, unfinished or broken.
int merge_folders(const MergeFlags& flags, Console& console) {
  std::vector<FolderToMerge> read = read_folders({flags.folders.begin(), flags.folders.end()});
  const auto previous =
      flags.previous ? std::optional(load_previous(*flags.previous)) : std::nullopt;
  const Path merged = create_result_folder(flags.out.value_or(CampaignOptions().out), console);
  std::vector<MergeInput> inputs;
  std::vector<std::string> lost;
  for (FolderToMerge& folder : read) {
    copy_folder(folder, merged);
    inputs.push_back(relocate(std::move(folder), merged, lost));
  }
  Summary summary = combine(inputs);
  summary.problems.insert(summary.problems.end(), lost.begin(), lost.end());
  summary.error = join(summary.problems, "; ");
  if (previous) {
    summary.changes = compare_with(*previous, summary);
  }
  write_summary(summary, merged);

  for (const Finding& finding : summary.findings) {
    if (!finding.known) {
      console.say(describe_finding(finding, ""));
    }
  }
  if (summary.changes) {
    console.say(describe_changes(*summary.changes));
  }
  console.say(describe_summary(summary) + "; " + counted(summary.parts.size(), "run") +
              " merged into " + (merged / "report.html").string());
  if (!summary.error.empty()) {
    throw EnvironmentError(summary.error);
  }
  return summary.failures() > 0 ? kNewFinding : kNothingNew;
}

}  // namespace

void add_merge_command(CommandLine& line) {
  const auto [merge, flags] =
      line.add("merge", "Make one report of shards and other runs", merge_folders);
  merge->add_option("DIR", flags->folders, "Result folders, or folders that hold them")->required();
  add_option(merge, "--out", flags->out, "DIR", "Folder for the results (gpufuzz-out)");
  add_option(merge, "--previous", flags->previous, "DIR",
             "Say what is new, still there and gone since this result folder");
}

}  // namespace gpufuzz

#pragma once

namespace lakefeed::cli {

/// Runs the command line, and returns its exit status.
int Main(int argc, char** argv);

}  // namespace lakefeed::cli

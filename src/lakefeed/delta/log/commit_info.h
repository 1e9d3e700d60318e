#pragma once

namespace lakefeed::delta {

/// The member of `commitInfo` that holds a CopyNote. It is for the engine, and not shown.
constexpr const char* kCopyNoteMember = "lakefeed.copiedRows";

}  // namespace lakefeed::delta

#pragma once

#include "lakefeed/history/spread/stages.h"

// The key index as a driver has it: a list of files that it never opens.
namespace lakefeed::history {

/// As ObtainKeyIndex. One that was rebuilt has no version.
Result<Manifest> ObtainManifest(const Session& session, Stages& stages, bool use_saved);

/// `segments` with `later` applied, and merged so that they stay few.
Result<std::vector<SavedSet>> MergeInto(Stages& stages, std::vector<SavedSet> segments,
                                        const std::vector<SavedSet>& later);

/// Writes the manifest, and removes every file of the index that it does not list.
Status Publish(const delta::Table& table, const Names& key, const Manifest& manifest);

}  // namespace lakefeed::history

#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/json.h"

// The keys that `erase` has removed and that loads leave out. A table's properties have a list for
// each set of columns that keys were known by, and in it only keyed hashes.
namespace lakefeed::history {

constexpr int64_t kMaxErasedKeys = 1'000'000;

/// The variable LAKEFEED_ERASE_KEY, or else nothing.
std::string EraseSecret();

class ErasedList {
 public:
  using Digest = std::array<unsigned char, 16>;

  /// Without entries. If the table has a list for such keys, the digests are comparable with its.
  static ErasedList For(const StringMap& properties, const arrow::Schema& columns,
                        const std::string& secret);
  /// Refuses lists that were made with another secret.
  static Result<std::vector<ErasedList>> AllOf(const StringMap& properties,
                                               const std::string& secret);
  static void RenameColumns(StringMap& properties, const StringMap& renames);

  /// The name of its property.
  const std::string& name() const { return name_; }
  const Names& columns() const { return columns_; }
  int64_t size() const { return std::ssize(digests_); }

  /// One for each row. `values` are those of columns(), in the types that the table has now.
  Result<std::vector<Digest>> DigestsOf(const arrow::ArrayVector& values) const;
  bool Has(const Digest& digest) const { return digests_.contains(digest); }
  Status Add(const Digest& digest);

  /// Adds its entries to those that the properties have.
  Status SaveInto(StringMap& properties) const;

 private:
  struct FirstWord {
    size_t operator()(const Digest& digest) const {
      size_t word = 0;
      std::memcpy(&word, digest.data(), sizeof(word));
      return word;
    }
  };

  ErasedList(std::string name, const Json& header, const std::string& secret);
  Status AddSaved(const Json& list);
  Json Header() const;

  std::string name_;
  Names columns_;
  Names types_;  ///< As they were when the list was begun.
  std::string salt_;
  std::string secret_id_;  ///< Empty if the salt is all of the key.
  std::string hash_key_;
  std::unordered_set<Digest, FirstWord> digests_;
};

using ErasedLists = std::shared_ptr<const std::vector<ErasedList>>;

/// Null if the table has none.
Result<ErasedLists> ErasedListsOf(const StringMap& properties, const std::string& secret);

/// The failure for a write that could not tell the list's keys from others.
Status CannotRecognise(const ErasedList& list, const std::string& column, std::string_view why);

}  // namespace lakefeed::history

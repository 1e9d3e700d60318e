#include "lakefeed/expr/strings.h"

#include <algorithm>

#include <arrow/compute/api_scalar.h>

#include "lakefeed/core/text.h"
#include "lakefeed/expr/arithmetic.h"
#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

bool StartsCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

/// Where the character after the first `count` begins.
size_t SkipCharacters(std::string_view text, int64_t count) {
  size_t at = 0;
  for (; count > 0 && at < text.size(); --count) at += CharacterSize(text.substr(at));
  return at;
}

// Positions count from 1, or from the end if negative; 0 is taken as 1.
Cell SubstringOf(const Row& row) {
  std::string_view text = row.Bytes(0);
  const bool binary = row.type(0).id() == Type::BINARY;
  const int64_t size = binary ? std::ssize(text) : std::ranges::count_if(text, StartsCharacter);
  const int64_t position = row.Integer(1);
  const int64_t start = position < 0 ? size + position : std::max<int64_t>(position - 1, 0);
  const int64_t begin = std::clamp<int64_t>(start, 0, size);
  const int64_t end = row.size() > 2 ? std::clamp(start + row.Integer(2), begin, size) : size;
  if (size == std::ssize(text)) return std::string(text.substr(begin, end - begin));
  text.remove_prefix(SkipCharacters(text, begin));
  return std::string(text.substr(0, SkipCharacters(text, end - begin)));
}

Cell ReplaceIn(const Row& row) {
  if (row.Bytes(1).empty()) return std::string(row.Bytes(0));
  return ReplaceAll(row.Bytes(0), row.Bytes(1), row.size() > 2 ? row.Bytes(2) : "");
}

}  // namespace

Result<Nodes> AsStrings(Nodes values, bool keep_binary) {
  const auto binary = [](const NodePtr& value) { return value->type->id() == Type::BINARY; };
  if (keep_binary && std::ranges::all_of(values, binary)) return values;
  for (NodePtr& value : values) {
    ARROW_ASSIGN_OR_RAISE(value, Cast(value, arrow::utf8()));
  }
  return values;
}

size_t CharacterSize(std::string_view text) {
  size_t size = 1;
  while (size < text.size() && !StartsCharacter(text[size])) ++size;
  return size;
}

Result<NodePtr> Length(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const Nodes text, AsStrings(args, /*keep_binary=*/true));
  const bool binary = text[0]->type->id() == Type::BINARY;
  return Call(arrow::int32(), text, ArrowKernel(binary ? "binary_length" : "utf8_length"),
              kInfallible);
}

Result<NodePtr> ToLower(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const Nodes text, AsStrings(args));
  return Call(arrow::utf8(), text, ArrowKernel("utf8_lower"), kInfallible);
}

Result<NodePtr> ToUpper(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const Nodes text, AsStrings(args));
  // Arrow maps one character to one, and would give the capital sharp s.
  const auto sharp_s = std::make_shared<arrow::compute::ReplaceSubstringOptions>("ß", "SS");
  const NodePtr spelled =
      Call(arrow::utf8(), text, ArrowKernel("replace_substring", sharp_s), kInfallible);
  return Call(arrow::utf8(), {spelled}, ArrowKernel("utf8_upper"), kInfallible);
}

Result<NodePtr> Trim(const Nodes& args, Ends ends) {
  ARROW_ASSIGN_OR_RAISE(const Nodes text, AsStrings(args));
  std::string characters = " ";
  if (text.size() > 1) {
    if (!IsLiteral(*text[0])) {
      return Fail(ErrorKind::kUsage, "the characters to trim come first, as a string literal");
    }
    characters = BytesOf(*text[0]->value);
  }
  const char* one_end = ends == Ends::kLeft ? "utf8_ltrim" : "utf8_rtrim";
  return Call(arrow::utf8(), {text.back()},
              ArrowKernel(ends == Ends::kBoth ? "utf8_trim" : one_end,
                          std::make_shared<arrow::compute::TrimOptions>(characters)),
              kInfallible);
}

Result<NodePtr> Substring(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(Nodes operands, AsStrings({args[0]}, /*keep_binary=*/true));
  for (size_t i = 1; i < args.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(operands.emplace_back(), AsInt(args[i], "substring"));
  }
  return RowCall(operands[0]->type, operands, SubstringOf, kInfallible);
}

Result<NodePtr> Concat(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(Nodes parts, AsStrings(args, /*keep_binary=*/true));
  const TypePtr type = parts[0]->type;
  ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), Cast(Text(""), type));  // The separator.
  return Call(type, std::move(parts), ArrowKernel("binary_join_element_wise"), kInfallible);
}

Result<NodePtr> Replace(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const Nodes text, AsStrings(args));
  return RowCall(arrow::utf8(), text, ReplaceIn, kInfallible);
}

}  // namespace lakefeed::expr

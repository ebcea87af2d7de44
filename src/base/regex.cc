#include "walpost/base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"

namespace walpost {

template <auto kFree>
struct PcreFree {
  void operator()(auto* handle) const { kFree(handle); }
};

namespace {

// Patterns meet names and routing values, so a match that needs more than this has run away.
constexpr uint32_t kMatchSteps = 1'000'000;
constexpr uint32_t kMatchHeapKib = 8 * 1024;

using CodeHandle = std::unique_ptr<pcre2_code, PcreFree<pcre2_code_free>>;
using MatchData = std::unique_ptr<pcre2_match_data, PcreFree<pcre2_match_data_free>>;
using MatchContext = std::unique_ptr<pcre2_match_context, PcreFree<pcre2_match_context_free>>;
using CompileContext = std::unique_ptr<pcre2_compile_context, PcreFree<pcre2_compile_context_free>>;

PCRE2_SPTR PcreText(absl::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::string PcreMessage(int error) {
  std::array<PCRE2_UCHAR, 256> buffer{};
  pcre2_get_error_message(error, buffer.data(), buffer.size());
  return reinterpret_cast<const char*>(buffer.data());
}

// Java's names for ASCII classes, such as \p{Alpha}, with PCRE2's.
constexpr std::pair<absl::string_view, absl::string_view> kAsciiClasses[] = {
    {"{Lower}", "lower"}, {"{Upper}", "upper"}, {"{ASCII}", "ascii"},   {"{Alpha}", "alpha"},
    {"{Digit}", "digit"}, {"{Alnum}", "alnum"}, {"{Punct}", "punct"},   {"{Graph}", "graph"},
    {"{Print}", "print"}, {"{Blank}", "blank"}, {"{XDigit}", "xdigit"}, {"{Cntrl}", "cntrl"},
    {"{Space}", "space"},
};

// Appends the escape that starts `rest` in PCRE2's syntax, and returns its length in `rest`.
size_t TranslateEscape(absl::string_view rest, bool in_class, std::string& out) {
  size_t length = std::min<size_t>(2, rest.size());
  const char letter = rest[length - 1];
  if (letter == 'Q') {
    length = std::min(rest.find("\\E", 2), rest.size() - 2) + 2;
  } else if (letter == 'u' && rest.size() >= 6) {
    absl::StrAppend(&out, "\\x{", rest.substr(2, 4), "}");
    return 6;
  } else if (letter == 'p' || letter == 'P') {
    for (const auto& [java, posix] : kAsciiClasses) {
      if (!absl::StartsWith(rest.substr(2), java)) continue;
      absl::StrAppend(&out, in_class ? "" : "[", letter == 'P' ? "[:^" : "[:", posix, ":]",
                      in_class ? "" : "]");
      return 2 + java.size();
    }
    if (absl::StartsWith(rest.substr(2), "{Is")) {
      absl::StrAppend(&out, rest.substr(0, 3));
      return 5;
    }
  }
  absl::StrAppend(&out, rest.substr(0, length));
  return length;
}

// The two dialects agree on nearly everything. Where PCRE2 would silently read Java's syntax in
// another way, this rewrites or refuses it.
absl::StatusOr<std::string> TranslateJavaPattern(absl::string_view pattern) {
  std::string out;
  size_t class_start = 0;  // Of the open class's members; zero outside a class.
  for (size_t at = 0; at < pattern.size();) {
    const absl::string_view rest = pattern.substr(at);
    const bool in_class = class_start != 0;
    if (rest[0] == '\\') {
      at += TranslateEscape(rest, in_class, out);
      continue;
    }
    if (in_class && (rest[0] == '[' || absl::StartsWith(rest, "&&"))) {
      return absl::InvalidArgumentError(
          "nested and intersected character classes are not supported; list the characters in "
          "one class");
    }
    if (rest[0] == '[') class_start = at + (absl::StartsWith(rest, "[^") ? 2 : 1);
    if (rest[0] == ']' && at > class_start) class_start = 0;
    if (!in_class && rest[0] == '.') {
      // PCRE2's widest notion of a line end also takes in these two, which Java's dot matches.
      out += "(?:.|[\\x0b\\x0c])";
    } else {
      out += rest[0];
    }
    ++at;
  }
  return out;
}

}  // namespace

struct Regex::Code {
  // The match, or null if there is none.
  absl::StatusOr<MatchData> Find(absl::string_view text, uint32_t options) const {
    MatchData match(pcre2_match_data_create_from_pattern(compiled.get(), nullptr));
    const int result = pcre2_match(compiled.get(), PcreText(text), text.size(), 0, options,
                                   match.get(), limits.get());
    if (result >= 0) return match;
    if (result == PCRE2_ERROR_NOMATCH) return MatchData();
    return absl::ResourceExhaustedError(absl::StrCat("the regular expression '", pattern,
                                                     "' could not be matched (",
                                                     PcreMessage(result), "); simplify it"));
  }

  std::string pattern;
  CodeHandle compiled;
  MatchContext limits;
};

absl::StatusOr<Regex> Regex::Compile(absl::string_view pattern, Case letter_case) {
  const auto invalid = [&](absl::string_view cause) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", pattern, "' is not a valid regular expression: ", cause));
  };
  const absl::StatusOr<std::string> translated = TranslateJavaPattern(pattern);
  if (!translated.ok()) return invalid(translated.status().message());

  const CompileContext context(pcre2_compile_context_create(nullptr));
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_ANY);
  const uint32_t options = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C |
                           (letter_case == Case::kInsensitive ? PCRE2_CASELESS : 0);
  int error = 0;
  PCRE2_SIZE offset = 0;
  auto code = std::make_shared<Code>();
  code->compiled.reset(pcre2_compile(PcreText(*translated), translated->size(), options, &error,
                                     &offset, context.get()));
  if (code->compiled == nullptr) return invalid(PcreMessage(error));
  code->pattern = std::string(pattern);
  code->limits.reset(pcre2_match_context_create(nullptr));
  pcre2_set_match_limit(code->limits.get(), kMatchSteps);
  pcre2_set_heap_limit(code->limits.get(), kMatchHeapKib);
  Regex regex;
  regex.code_ = std::move(code);
  return regex;
}

bool Regex::Matches(absl::string_view text) const { return TryMatch(text).value_or(false); }

absl::StatusOr<bool> Regex::TryMatch(absl::string_view text) const {
  ASSIGN_OR_RETURN(const MatchData match, code_->Find(text, PCRE2_ANCHORED | PCRE2_ENDANCHORED));
  return match != nullptr;
}

const std::string& Regex::pattern() const { return code_->pattern; }

namespace {

// Takes the group reference that follows a dollar sign off the front of `rest`.
absl::StatusOr<int> ConsumeGroup(const pcre2_code* code, absl::string_view& rest) {
  if (absl::StartsWith(rest, "{")) {
    const size_t end = rest.find('}');
    if (end == absl::string_view::npos) return absl::InvalidArgumentError("'${' lacks its '}'");
    const std::string name(rest.substr(1, end - 1));
    rest.remove_prefix(end + 1);
    const int group =
        pcre2_substring_number_from_name(code, reinterpret_cast<PCRE2_SPTR>(name.c_str()));
    if (group >= 0) return group;
    return absl::InvalidArgumentError(absl::StrCat("the pattern has no group named '", name, "'"));
  }
  if (rest.empty() || !absl::ascii_isdigit(rest[0])) {
    return absl::InvalidArgumentError(
        "'$' must be followed by a group's number or {name}; write \\$ for a dollar sign");
  }
  int groups = 0;
  pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &groups);
  // As in Java, further digits belong to the number only while such a group exists.
  int group = 0;
  do {
    group = group * 10 + (rest[0] - '0');
    rest.remove_prefix(1);
  } while (!rest.empty() && absl::ascii_isdigit(rest[0]) && group * 10 + (rest[0] - '0') <= groups);
  if (group <= groups) return group;
  return absl::InvalidArgumentError(absl::StrCat("the pattern has no group ", group));
}

}  // namespace

absl::StatusOr<Replacement> Replacement::Compile(Regex regex, absl::string_view replacement) {
  const auto invalid = [&](absl::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", replacement, "' is not a valid replacement for '", regex.pattern(), "': ", cause));
  };
  Replacement result;
  result.pieces_.emplace_back();
  for (absl::string_view rest = replacement; !rest.empty();) {
    char next = rest[0];
    rest.remove_prefix(1);
    if (next == '$') {
      const absl::StatusOr<int> group = ConsumeGroup(regex.code_->compiled.get(), rest);
      if (!group.ok()) return invalid(group.status().message());
      result.pieces_.back().group = *group;
      result.pieces_.emplace_back();
      continue;
    }
    if (next == '\\') {
      if (rest.empty()) return invalid("it ends in a backslash");
      next = rest[0];
      rest.remove_prefix(1);
    }
    result.pieces_.back().literal += next;
  }
  result.regex_ = std::move(regex);
  return result;
}

absl::StatusOr<std::string> Replacement::Rewrite(absl::string_view text) const {
  ASSIGN_OR_RETURN(const bool matches, regex_.TryMatch(text));
  if (!matches) return std::string(text);
  // Java searches afresh, so a lazy or alternating pattern may now match only a prefix.
  ASSIGN_OR_RETURN(const MatchData match, regex_.code_->Find(text, 0));
  if (match == nullptr) return std::string(text);
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
  std::string result(text.substr(0, bounds[0]));
  for (const Piece& piece : pieces_) {
    result += piece.literal;
    if (piece.group < 0) continue;
    const PCRE2_SIZE* group = bounds + 2 * piece.group;
    if (group[0] == PCRE2_UNSET) continue;
    absl::StrAppend(&result, text.substr(group[0], group[1] - group[0]));
  }
  absl::StrAppend(&result, text.substr(bounds[1]));
  return result;
}

}  // namespace walpost

#include "walpost/transform/lossy_expansion.h"

#include <span>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "walpost/text/json_text.h"

namespace walpost {
namespace {

// Each object of an array gets a null for every member that only the others have.
constexpr size_t kMostPaddingValues = 1 << 20;
constexpr size_t kLongestJacksonNumber = 1000;

}  // namespace

// A schema, in the arena. A null form is that of a value which Debezium drops.
struct LossyExpansion::Form {
  Type type = Type::kBytes;
  bool optional = true;
  size_t member_count = 0;
  Member* first = nullptr;
  Member* last = nullptr;
  Form* items = nullptr;
};

struct LossyExpansion::Member {
  absl::string_view key;
  size_t index = 0;
  Form* form = nullptr;
  const JsonNode* node = nullptr;
  Member* next = nullptr;
};

std::optional<LossyExpansion::Expanded> LossyExpansion::Expand(absl::string_view text,
                                                               Scratch& scratch) {
  // Debezium makes only structs, and reads no further than the end of the first value.
  if (!absl::StartsWith(text, "{")) return std::nullopt;
  const JsonNode* root = IndexJson(text, scratch.arena).value_or(nullptr);
  if (root == nullptr || !IsValidJson(root->text)) return std::nullopt;
  members_.erase(members_.begin(), members_.end());  // Unlike clear(), this keeps the memory.
  values_left_ = kMostPaddingValues + text.size();
  failed_ = false;
  const Form* form = InferObject(*root, scratch.arena);
  Value value;
  if (failed_ || !Fill(*root, *form, value, scratch.arena)) return std::nullopt;
  TextWriter outline(scratch.arena);
  AppendForm(*form, outline);
  auto known = schemas_.find(outline.text());
  if (known == schemas_.end()) {
    scratch.kept_bytes += outline.size();
    known = schemas_.emplace(outline.text(), Describe(*form, name_, scratch)).first;
  }
  return Expanded{known->second, value};
}

LossyExpansion::Form* LossyExpansion::Infer(const JsonNode& node, Arena& arena) {
  if (node.type == Type::kStruct) return InferObject(node, arena);
  const bool is_empty_array = node.type == Type::kArray && node.child_count == 0;
  if (node.is_null() ? !traits_.keeps_nulls : is_empty_array && !traits_.keeps_empty_arrays)
    return nullptr;
  Form& form = arena.Allocate<Form>(1)[0];
  form.type = node.type;
  if (is_empty_array) {
    form.items = arena.Allocate<Form>(1).data();
    form.items->type = Type::kString;
  } else if (node.type == Type::kArray) {
    form.items = InferElements(node, arena);
    if (form.items == nullptr) {
      failed_ = true;
      return nullptr;
    }
  }
  return &form;
}

LossyExpansion::Member& LossyExpansion::MemberOf(Form& form, absl::string_view key, Arena& arena) {
  Member*& member = members_[{&form, key}];
  if (member != nullptr) return *member;
  member = arena.Allocate<Member>(1).data();
  member->key = key;
  member->index = form.member_count++;
  (form.last == nullptr ? form.first : form.last->next) = member;
  return *(form.last = member);
}

// A key that is repeated has its last value, in its first place.
LossyExpansion::Form* LossyExpansion::InferObject(const JsonNode& node, Arena& arena) {
  const std::span<Form> forms = arena.Allocate<Form>(2);
  Form& written = forms[0];
  Form& kept = forms[1];
  kept.type = Type::kStruct;
  for (const JsonNode* child = node.first_child; child != nullptr; child = child->next)
    MemberOf(written, UnescapeJson(child->key, arena), arena).node = child;
  for (const Member* member = written.first; member != nullptr; member = member->next) {
    Form* form = Infer(*member->node, arena);
    if (form == nullptr) continue;
    failed_ |= member->key.empty();
    MemberOf(kept, member->key, arena).form = form;
  }
  return &kept;
}

// The first element that is not null speaks for all, unless they are objects.
LossyExpansion::Form* LossyExpansion::InferElements(const JsonNode& array, Arena& arena) {
  const JsonNode* sample = array.first_child;
  for (const JsonNode* child = sample; child != nullptr; child = child->next) {
    if (sample->is_null()) sample = child;
    if (!child->is_null() && child->type != sample->type) return nullptr;
  }
  Form* form = Infer(*sample, arena);
  if (sample->type != Type::kStruct) return form;
  for (const JsonNode* child = sample->next; child != nullptr; child = child->next) {
    if (child->is_null()) continue;
    Form* other = InferObject(*child, arena);
    if (SameForm(*form, *other)) continue;
    Merge(form, other, arena);
    form->optional = false;
  }
  return form;
}

// Debezium merges in an order that changes from one JVM to the next, and of two inner objects that
// differ it keeps the members of either. Here the order is that of the text, and both count.
void LossyExpansion::Merge(Form*& into, Form* other, Arena& arena) {
  if (into == nullptr || into->type == Type::kBytes) {
    into = other;
  } else if (into->type == other->type && into->type == Type::kArray) {
    Merge(into->items, other->items, arena);
  } else if (into->type == other->type) {
    for (const Member* member = other->first; member != nullptr; member = member->next)
      Merge(MemberOf(*into, member->key, arena).form, member->form, arena);
  }
}

bool LossyExpansion::SameForm(const Form& one, const Form& other) {
  if (one.type != other.type || one.optional != other.optional ||
      one.member_count != other.member_count) {
    return false;
  }
  for (const Member *left = one.first, *right = other.first; left != nullptr;
       left = left->next, right = right->next) {
    if (left->key != right->key || !SameForm(*left->form, *right->form)) return false;
  }
  return one.items == nullptr || SameForm(*one.items, *other.items);
}

// False where Connect would refuse the value.
bool LossyExpansion::Fill(const JsonNode& node, const Form& form, Value& value, Arena& arena) {
  value = Value();
  if (node.is_null()) return form.optional;
  if (node.type != form.type) return false;
  if (node.type == Type::kString) {
    value = Value::Text(UnescapeJson(node.inside(), arena));
  } else if (node.type == Type::kBoolean) {
    value = Value::Boolean(node.text[0] == 't');
  } else if (double real = 0; node.type == Type::kFloat64) {
    // An integer beyond 64 bits gets the schema of a double, but is not made one.
    if (node.text.find_first_of(".eE") == absl::string_view::npos ||
        node.text.size() > kLongestJacksonNumber || !absl::SimpleAtod(node.text, &real)) {
      return false;
    }
    value = Value::Real(real);
  } else if (int64_t integer = 0; node.type < Type::kFloat32) {
    value = Value::Integer(absl::SimpleAtoi(node.text, &integer) ? integer : 0);
  } else {
    const bool is_array = node.type == Type::kArray;
    const size_t count = is_array ? node.child_count : form.member_count;
    if (count > values_left_) return false;
    values_left_ -= count;
    const std::span<Value> items = arena.Allocate<Value>(count);
    value = Value::Items(items);
    size_t index = 0;
    for (const JsonNode* child = node.first_child; child != nullptr; child = child->next) {
      if (is_array) {
        if (!Fill(*child, *form.items, items[index++], arena)) return false;
      } else if (const auto found = members_.find({&form, UnescapeJson(child->key, arena)});
                 found != members_.end()) {
        found->second->node = child;
      }
    }
    for (Member* member = form.first; member != nullptr; member = member->next) {
      const JsonNode* child = std::exchange(member->node, nullptr);
      if (child != nullptr && !Fill(*child, *member->form, items[member->index], arena))
        return false;
    }
  }
  return true;
}

void LossyExpansion::AppendForm(const Form& form, TextWriter& out) {
  out.Append(static_cast<char>('A' + 2 * static_cast<int>(form.type) + form.optional));
  if (form.items != nullptr) AppendForm(*form.items, out);
  for (const Member* member = form.first; member != nullptr; member = member->next) {
    AppendJsonString(member->key, out);
    AppendForm(*member->form, out);
  }
  out.Append(')');
}

SchemaPtr LossyExpansion::Describe(const Form& form, const std::string& name,
                                   Scratch& scratch) const {
  scratch.kept_bytes += sizeof(Schema) + name.size();
  Schema schema = {.type = form.type, .optional = form.optional};
  if (form.items != nullptr) {
    // Debezium forgets the path on the way into an array of arrays.
    schema.items = Describe(*form.items, form.items->type == Type::kStruct ? name : "", scratch);
  } else if (form.type == Type::kStruct) {
    schema.name = name;
    schema.document = traits_;
    schema.document.is_member = true;
    for (const Member* member = form.first; member != nullptr; member = member->next) {
      const bool is_named = member->form->type >= Type::kArray;
      schema.fields.push_back(
          {std::string(member->key),
           Describe(*member->form, is_named ? MemberSchemaName(name, member->key) : "", scratch)});
    }
  }
  return Share(std::move(schema));
}

}  // namespace walpost

#include <fmt/format.h>

#include <algorithm>

#include "harness/triage/known/signature.h"
#include "program/words.h"

// A signature as text, and the names that are made from it.
namespace gpufuzz {
namespace {

constexpr std::string_view kSignatureLabel = "Signature: ";
constexpr std::string_view kEviction = "eviction";

/// As the signature names it. A cap is the only form of Feature::Evict that need not evict.
std::string stress_word(Feature feature) {
  if (feature == Feature::Evict) {
    return "cap";
  }
  return feature == Feature::Discards ? "discards" : name_of(feature);
}

std::vector<std::string> stress_words(const Signature& signature) {
  std::vector<std::string> words(signature.evicts ? 1 : 0, std::string(kEviction));
  std::ranges::transform(signature.stress.values(), std::back_inserter(words), stress_word);
  return words;
}

std::string print_condition(const Condition& condition) {
  if (!condition.words.empty()) {
    return condition.aspect + "=" + join(condition.words, "|");
  }
  return fmt::format("{}={}..{}", condition.aspect, condition.low,
                     condition.high == INT64_MAX ? "" : std::to_string(condition.high));
}

Condition parse_condition(Words& words) {
  Condition condition{std::string(words.take("an aspect"))};
  words.expect("=");
  const std::string_view value = words.take("a value");
  // The actions of a schedule are no statements, and have only words.
  const bool of_action =
      condition.aspect == "action" || condition.aspect == "at" || condition.aspect == "from";
  if (of_action || aspect_named(condition.aspect).word) {
    condition.words.emplace(value);
    while (words.take_if("|")) {
      condition.words.emplace(words.take("a value"));
    }
    return condition;
  }
  const size_t dots = value.find("..");
  condition.low = parse_integer(value.substr(0, dots));
  if (dots == std::string_view::npos) {
    condition.high = condition.low;
  } else if (dots + 2 < value.size()) {
    condition.high = parse_integer(value.substr(dots + 2));
  }
  return condition;
}

void parse_stress(std::string_view list, Signature& signature) {
  const std::vector<Feature> features = (Features::all() - kOfStatements).values();
  for (const std::string_view word : list_items(list)) {
    if (const auto found = std::ranges::find(features, word, stress_word);
        found != features.end()) {
      signature.stress.insert(*found);
    } else if (word == kEviction) {
      signature.evicts = true;
    } else {
      throw InputError("there is no stress " + in_quotes(word));
    }
  }
}

}  // namespace

std::string print_signature(const Signature& signature) {
  const Symptom& symptom = signature.symptom;
  std::vector<std::string> patterns;
  for (const Pattern& pattern : signature.statements) {
    std::string& text = patterns.emplace_back(" {");
    for (const Condition& condition : pattern.conditions) {
      text += " " + print_condition(condition);
    }
    text += " }";
  }
  // The order of the example's statements is no part of the bug, and so none of its id.
  std::ranges::sort(patterns);
  std::string text = name_of(symptom.kind);
  text += symptom.magnitude ? " " + name_of(*symptom.magnitude) : "";
  text += join(patterns, "");
  const std::vector<std::string> stress = stress_words(signature);
  text += stress.empty() ? "" : " stress=[" + join(stress, ",") + "]";
  return text + (symptom.message.empty() ? "" : " message=\"" + symptom.message + "\"");
}

Signature parse_signature(std::string_view text) {
  Words words(text);
  Signature signature{{parse_named<Kind>(words.take("the kind of failure"))}};
  if ((signature.symptom.magnitude = find_named<Magnitude>(words.peek()))) {
    words.take("a magnitude");
  }
  while (words.take_if("{")) {
    Pattern& pattern = signature.statements.emplace_back();
    while (!words.take_if("}")) {
      pattern.conditions.push_back(parse_condition(words));
    }
  }
  parse_stress(words.take_key("stress").value_or("[]"), signature);
  if (const auto message = words.take_key("message")) {
    if (!message->starts_with('"') || !message->ends_with('"')) {
      throw InputError("the message belongs in double quotes");
    }
    signature.symptom.message = message->substr(1, message->size() - 2);
  }
  words.expect_end();
  return signature;
}

std::string signature_note(const Signature& signature) {
  return std::string(kSignatureLabel) + print_signature(signature);
}

bool is_signature_note(std::string_view note) {
  return lower_case(note).starts_with(lower_case(kSignatureLabel));
}

std::optional<Signature> stored_signature(std::span<const std::string> notes) {
  const auto note = std::ranges::find_if(notes, is_signature_note);
  try {
    return note == notes.end()
               ? std::nullopt
               : std::optional(parse_signature(note->substr(kSignatureLabel.size())));
  } catch (const InputError&) {
    return std::nullopt;  // A comment may hold anything. The signature is then worked out again.
  }
}

std::string finding_id(const std::string& backend, const Signature& signature) {
  uint32_t hash = 2166136261;  // FNV-1a, since ids are stored and must not vary with the library.
  for (const unsigned char letter : backend + "|" + print_signature(signature)) {
    hash = (hash ^ letter) * 16777619;
  }
  return fmt::format("{}-{:08x}", name_of(signature.symptom.kind), hash);
}

std::string name_after(const Signature& signature, std::span<const Site> sites) {
  constexpr size_t kMostWords = 4;
  std::vector<std::string> words;
  const auto add = [&](const std::string& word) {
    const bool is_safe =
        word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == word.npos;
    if (is_safe && word.size() <= 20 && words.size() < kMostWords &&
        std::ranges::count(words, word) == 0) {
      words.push_back(word);
    }
  };
  for (const Pattern& pattern : signature.statements) {
    const auto site =
        std::ranges::find_if(sites, [&](const Site& s) { return pattern.matches(s); });
    if (pattern.find("op") != nullptr && site != sites.end()) {
      add(aspect_named("op").word(*site));
    }
    for (const Condition& condition : pattern.conditions) {
      const std::string word = condition.words.size() == 1 ? *condition.words.begin() : "no";
      if (word != "no") {
        add(word == "yes" || word == "other" ? condition.aspect : word);
      }
    }
  }
  std::ranges::for_each(stress_words(signature), add);
  words.push_back(name_of(signature.symptom.kind));
  return join(words, "-");
}

}  // namespace gpufuzz

#pragma once

#include <boost/property_tree/ptree.hpp>
#include <string>

namespace gpufuzz {

/// A run of text and elements of HTML, SVG or XML. A string always becomes text, so nothing that a
/// user wrote can turn into a tag.
class Markup {
 public:
  using AttributeList = std::initializer_list<std::pair<const char*, std::string>>;

  Markup() = default;
  Markup(const std::string& text);                         // NOLINT(google-explicit-constructor)
  Markup(const char* text) : Markup(std::string(text)) {}  // NOLINT(google-explicit-constructor)

  /// One element. HTML's `meta` and the shapes of SVG are the only ones that may close themselves,
  /// and are made by leaf().
  static Markup element(const char* name, AttributeList attributes, Markup content);
  static Markup leaf(const char* name, AttributeList attributes);

  Markup& operator+=(Markup more);
  friend Markup operator+(Markup first, Markup second) {
    return std::move(first += std::move(second));
  }

  bool empty() const { return nodes_.empty(); }

  /// A whole XML document, with its declaration.
  std::string xml() const;
  /// The same without the declaration, which is also valid HTML.
  std::string html() const;

 private:
  boost::property_tree::ptree nodes_;
};

inline Markup tag(const char* name, Markup content) {
  return Markup::element(name, {}, std::move(content));
}

/// An element with a `class`.
inline Markup styled(const char* name, const char* style, Markup content) {
  return Markup::element(name, {{"class", style}}, std::move(content));
}

}  // namespace gpufuzz

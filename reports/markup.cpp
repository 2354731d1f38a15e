#include "reports/markup.h"

#include <boost/property_tree/xml_parser.hpp>
#include <sstream>

#include "reports/escape.h"

namespace gpufuzz {

using boost::property_tree::ptree;

Markup::Markup(const std::string& text) {
  if (!text.empty()) {
    nodes_.push_back({"<xmltext>", ptree(printable(text))});
  }
}

Markup Markup::leaf(const char* name, AttributeList attributes) {
  Markup made;
  ptree& node = made.nodes_.push_back({name, {}})->second;
  for (const auto& [key, value] : attributes) {
    node.put(std::string("<xmlattr>.") + key, printable(value));
  }
  return made;
}

Markup Markup::element(const char* name, AttributeList attributes, Markup content) {
  Markup made = leaf(name, attributes);
  ptree& node = made.nodes_.front().second;
  content.nodes_.push_back({"<xmltext>", {}});  // With any child, it gets a closing tag.
  for (auto& [key, child] : content.nodes_) {
    node.push_back({key, {}})->second.swap(child);
  }
  return made;
}

Markup& Markup::operator+=(Markup more) {
  ptree added;
  added.swap(more.nodes_);
  for (auto& [key, child] : added) {
    nodes_.push_back({key, {}})->second.swap(child);
  }
  return *this;
}

std::string Markup::xml() const {
  std::ostringstream text;
  boost::property_tree::write_xml(text, nodes_);
  return text.str() + "\n";
}

std::string Markup::html() const {
  const std::string text = xml();
  return text.substr(text.find('\n') + 1);
}

}  // namespace gpufuzz

#pragma once

#include "generators/builder.h"

// The family `recipes`: shapes that were taken from known bugs. A bug that only a recipe finds says
// nothing about the reach of the other families, so --no-recipes leaves them out.
namespace gpufuzz {

constexpr std::string_view kRecipesFamily = "recipes";

Program build_recipe(Random& random, const GeneratorOptions& options);

// One file each, with its link.
namespace recipes {
void donated_scalars(Builder& builder);
void twin_ops(Builder& builder);
void nested_windows(Builder& builder);
}  // namespace recipes

}  // namespace gpufuzz

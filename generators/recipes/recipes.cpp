#include "generators/recipes/recipes.h"

#include "generators/alias.h"

namespace gpufuzz {

Program build_recipe(Random& random, const GeneratorOptions& options) {
  Palette palette = draw_palette(random, options, kAliasOps, kNumbers);
  palette.exact = true;
  Builder builder(random, options, palette);
  // Twins need streams to meet on, and the others a compiler.
  const bool has_streams = options.backend.streams > 1 && options.backend.pack == 0;
  if (random.chance(has_streams ? 0.6 : 0.2)) {
    recipes::twin_ops(builder);
  } else if (random.chance(0.7)) {
    recipes::donated_scalars(builder);
  } else {
    recipes::nested_windows(builder);
  }
  Program program = builder.finish();
  add_alias_hints(program, options.backend, random);
  return program;
}

}  // namespace gpufuzz

// A distribution of flow sizes.
#include "documents.hpp"

void verbena::fuzz::run(Input& input) {
  parse_named_files(input,
                    "format = 1\ntopology = {kind = 'star', hosts = 2}\n"
                    "traffic = {kind = 'poisson', load = 0.5, count = 1, size_file = 'sizes'}");
}

// A .topo file of htsim, and a connection matrix for it.
#include "documents.hpp"

void verbena::fuzz::run(Input& input) {
  parse_named_files(input, "format = 1\ntopology.file = 'a.topo'\ntraffic = {kind = 'file', file = 'a.cm'}");
}

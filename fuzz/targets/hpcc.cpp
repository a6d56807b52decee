// The config.txt of the HPCC simulator or a fork of it, with its topology and flow files.
#include "documents.hpp"

void verbena::fuzz::run(Input& input) { parse_documents(input, "config.txt"); }

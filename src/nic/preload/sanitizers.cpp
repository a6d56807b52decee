// AddressSanitizer refuses to start unless its library is loaded first, for fear that an earlier one hides
// its functions. This library passes every call on.

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl37-c, cert-dcl51-cpp)
extern "C" [[gnu::visibility("default"), gnu::no_sanitize_address]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}

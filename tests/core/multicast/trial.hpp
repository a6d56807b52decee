#pragma once

#include "rig.hpp"

namespace verbena::multicast {

/// One seeded run: a faulty phase that checks bytes, order and exactly-once at every completion, then a
/// healed phase that demands progress. The seed picks the members, their NICs, the WRITEs and the faults.
class Trial {
 public:
  explicit Trial(uint64_t seed);

  /// What went wrong first. Empty if nothing did.
  std::string run();

  Rig rig;
  Party* sender = nullptr;
  std::vector<Party*> members;

 private:
  struct Write {
    uint64_t offset;
    uint32_t length;
    bool immediate;
  };

  PartySpec draw_party();
  void plan_writes();
  void start_faults();
  void act(bool faulty);
  bool has(const Party& member, const Write& write) const;
  std::string check_sender();
  std::string check_member(Party& member);
  std::string check_end() const;

  Random random_;
  std::vector<Write> writes_;
  std::vector<uint32_t> immediates_;  ///< The numbers of the WRITEs that have immediate data.
  size_t posted_ = 0;
  size_t completed_ = 0;
  std::vector<size_t> receives_posted_;  ///< By party, as is the next.
  std::vector<size_t> receives_completed_;
};

}  // namespace verbena::multicast

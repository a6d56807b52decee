// Selective recovery at its defaults, in fabrics that drop, trim and reorder.

#include "scenarios.hpp"

namespace verbena::sim {
namespace {

Scenario selective(Scenario scenario) {
  scenario.hosts.nic.recovery.mode = engine::Recovery::kSelective;
  scenario.switches.pfc = false;
  return scenario;
}

TEST(SelectiveRecovery, KeepsAPortThatDropsBusy) {
  Scenario scenario = selective(with(star_of(4, "dcqcn"), Incast{.bytes = 10 * kMegabyte}));
  scenario.switches.buffer_bytes = 4 * kMegabyte;
  const Results results = run_to_the_end(scenario);
  EXPECT_GT(results.packets.dropped_buffer_full, 1000U);
  EXPECT_LT(results.end_time, 4ms);  // The port needs 2.6.
}

TEST(SelectiveRecovery, ResendsLittleMoreThanALossyLinkLoses) {
  Scenario scenario = selective(with(star_of(2, "dcqcn"), Incast{.bytes = 10 * kMegabyte}));
  for (Link& link : scenario.topology.links) link.properties.loss = 0.05;
  const Results results = run_to_the_end(scenario);
  EXPECT_LT(results.end_time, 1300us);
  EXPECT_LT(results.engine.duplicates_received, results.engine.packets_resent / 20);
}

TEST(SelectiveRecovery, IrnKeepsToItsWindow) {
  Scenario scenario = selective(with(star_of(4, "none"), Incast{.bytes = 10 * kMegabyte}));
  scenario.hosts.nic.recovery.mode = engine::Recovery::kIrn;
  const Results results = run_to_the_end(scenario);
  EXPECT_LT(port_toward(results, 4, 0).peak_queue_bytes, 3 * 60'000U);  // A round trip holds 52 KB.
  EXPECT_LT(results.end_time, 2700us);
}

TEST(SelectiveRecovery, ResendsWhatWasTrimmedAndNothingThatWasOnlySprayed) {
  for (const char* control : {"nscc", "rccc", "swift"}) {
    SCOPED_TRACE(control);
    Scenario scenario = uet_scenario();
    scenario.topology = fat_tree(4, 1, {}, {}).value();
    scenario.routing.balance = "spray";
    scenario.transport.congestion.algorithm = control;
    scenario.verify_payload = true;
    scenario.traffic = {Incast{.bytes = kMegabyte}, Permutation{{.bytes = 2 * kMegabyte}}};
    const Results results = run_to_the_end(scenario);
    EXPECT_GT(results.engine.out_of_order_received, 400U);
    EXPECT_GT(results.engine.packets_resent, 100U);
    EXPECT_LT(results.engine.duplicates_received, 11U);  // Of 11,500.
    EXPECT_EQ(results.engine.timeouts, 0U);
  }
}

}  // namespace
}  // namespace verbena::sim

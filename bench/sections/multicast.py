from frame.model import Probe, Row, Section, at_least, at_most
from frame.programs import VERBENA, helper, on_verbena, run_for_figures, started

MEMBERS = 4
MEGABYTES = 500
SWITCH_PORT = 4791


def fan_out(link: str, method: str) -> dict[str, float]:
    command = [helper("fan_out"), method, str(MEMBERS), str(MEGABYTES)]
    return run_for_figures(on_verbena(f"--link {link}", command))


def through_switch(link: str) -> dict[str, float]:
    with started([VERBENA, "switch", "--link", link]) as switch:
        switch.await_listening(SWITCH_PORT)
        return fan_out(link, "multicast")


def link_rows(link: str) -> list[Row]:
    multicast = Probe("multicast", lambda: through_switch(link))
    unicast = Probe("unicast to each", lambda: fan_out(link, "unicast"))
    return [
        Row(f"{link}_rate", f"Rate to each member, {link}", "GB/s", multicast["GB/s"], unicast["GB/s"],
            at_least(0.9)),
        Row(f"{link}_sender_cpu", f"The sender's CPU time, {link}", "s/GB",
            multicast["cpu_s/GB"], unicast["cpu_s/GB"], at_most(0.4)),
    ]


SECTION = Section(
    "One-sided multicast",
    f"One sender gives {MEGABYTES} MB to each of {MEMBERS} members in 64 KiB WRITEs, through "
    "`verbena switch` or over a connection to each. All share one machine, so the switch's copies take "
    "the same cores as the sender's "
    "would. The switch sends the rate times the number of members.",
    lambda: link_rows("udp") + link_rows("shm"), order=60)

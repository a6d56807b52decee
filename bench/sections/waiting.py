from frame.model import Probe, Row, Section
from frame.programs import helper, on_verbena, run_for_figures
from frame.tools import limit, perftest, run_perftest, ucx_tail


def event_cost(link: str) -> Probe:
    """A short run shows what starting costs."""
    def measure() -> dict[str, float]:
        few, many = (run_perftest(f"--link {link}", f"ib_send_lat -e -s 8 -n {count}").cpu_seconds
                     for count in (100, 100_100))
        return {"cpu_us": (many - few) / 200_000 * 1e6}
    return Probe(f"ib_send_lat -e on {link}", measure)


def sleeper(link: str, way: str) -> Probe:
    command = on_verbena(f"--link {link}", [helper("sleepers"), way])
    return Probe(f"sleepers {way} on {link}", lambda: run_for_figures(command))


def rows() -> list[Row]:
    wake_up = limit("an eventfd", "eventfd")
    rare_wake_up = limit("an eventfd", "rare-eventfd")
    found = []
    for link, transport, count in (("shm", "sm", 200_000), ("udp", "tcp", 40_000)):
        found.append(Row(f"{link}_event_cpu", f"{link}, `ib_send_lat -e`: CPU time for each message", "µs",
                         event_cost(link)["cpu_us"], wake_up["cpu_us"]))
        for way, call in (("block", "`ibv_get_cq_event`"), ("epoll", "`epoll_wait`")):
            probe, title = sleeper(link, way), f"{link}, rare messages, asleep in {call}"
            found += [Row(f"{link}_{way}_latency", title, "µs", probe["us"], rare_wake_up["us"]),
                      Row(f"{link}_{way}_cpu", "Its CPU time for each message", "µs", probe["cpu_us"],
                          rare_wake_up["cpu_us"])]
        found.append(Row(f"{link}_send_p99", f"{link}, `ib_send_lat -s 8`, polling: 99th percentile", "µs",
                         perftest(f"--link {link}", f"ib_send_lat -s 8 -n {count}")["p99_us"],
                         ucx_tail(transport, count)["p99_us"]))
    return found


SECTION = Section(
    "Programs that sleep",
    "A wait for an event first spins for a moment if that has lately paid, which is what `ib_send_lat -e` "
    "meets. Rare messages come 300 µs apart, so their receiver is truly asleep; the time runs from the post "
    "to the receiver's completion. CPU time is that of both ends.",
    rows, order=11)

"""libverbena's channels beside plain verbs, and its credits on and off."""

import json
import tempfile
from pathlib import Path

from frame.model import Probe, Row, Section, at_least, at_most
from frame.programs import VERBENA, fresh_port, on_verbena, run, started

Numbers = dict[str, float]
BASELINES = {"locked": "one queue pair under a lock", "queue-pairs": "a queue pair for each channel"}
LOCKED_TARGETS = {1: at_least(0.8), 9: at_least(1.5)}
BUDGET = 262144
SHM = "--link shm"
SLOW = "--link shm --rate 2Gbps"


def measure(send: str, serve: str = "", link: str = SHM, seconds: float = 0.4) -> Numbers:
    """The sender's figures, those of its Nth mix as mixN_..., and the server's as server_..."""
    with tempfile.TemporaryDirectory() as folder:
        sender, server = Path(folder, "sender.json"), Path(folder, "server.json")
        port = f"--port {fresh_port()}"
        serving = [VERBENA, *f"perf serve {port} {serve}".split(), "--json", str(server)]
        sending = [VERBENA, *f"perf send 127.0.0.1 {port} {send} --seconds {seconds}".split()]
        with started(on_verbena(link, serving)) as process:
            run(on_verbena(link, [*sending, "--json", str(sender)]))
            process.finish()
        report = json.loads(sender.read_text())
        parts = {"": report, "server_": json.loads(server.read_text())}
    parts |= {f"mix{index}_": mix for index, mix in enumerate(report["mixes"], 1)}
    return {prefix + key: value for prefix, part in parts.items() for key, value in part.items()}


def probe(name: str, send: str, serve: str = "", link: str = SHM, seconds: float = 0.4) -> Probe:
    return Probe(name, lambda: measure(send, serve, link, seconds))


def one_way_times() -> Numbers:
    ours, plain = (measure(f"--size 64 --mode {mode}")["p50_us"] / 2 for mode in ("channels", "queue-pairs"))
    return {"ours": ours, "plain": plain, "added": ours - plain}


def weight_error() -> Numbers:
    got = measure("--size 64KiB --depth 32 --mix weight=1 --mix weight=3", link=SLOW)
    return {"percent": abs(got["mix2_bytes"] / max(got["mix1_bytes"], 1) / 3 - 1) * 100}


def cost_rows() -> list[Row]:
    small = Probe("plain verbs", one_way_times)
    return [
        Row("small", "64 B, half a round trip", "us", small["ours"], small["plain"]),
        Row("small_added", "What the library adds to that", "us", small["added"], target=at_most(1)),
        Row("idle", "Memory of an idle channel", "B",
            probe("channels", "--channels 4096", seconds=0.05)["idle_channel_bytes"], target=at_most(1024)),
    ]


def bandwidth_rows() -> list[Row]:
    large = "--size 1MiB --depth 4"
    plain = {link: probe("plain verbs", f"{large} --mode queue-pairs", link=f"--link {link}")["gbps"]
             for link in ("shm", "udp")}

    def row(name: str, title: str, link: str, options: str = "") -> Row:
        ours = probe("channels", f"{large} {options}", link=f"--link {link}")["gbps"]
        return Row(name, title, "Gb/s", ours, plain[link], at_least(0.85) if name == "large" else None)

    return [row("large", "1 MiB messages", "shm"),
            row("large_fixed_quota", "With a fixed quota of 256 KiB", "shm", "--quota 256KiB"),
            row("large_udp", "1 MiB messages over UDP", "udp"),
            row("large_udp_fixed_quota", "Over UDP with a fixed quota of 256 KiB", "udp", "--quota 256KiB")]


def thread_rows() -> list[Row]:
    rows = []
    for threads in (1, 3, 9):
        load = f"--channels 72 --size 256 --depth 4 --threads {threads}"
        ours = probe("channels", load)["messages_per_second"]
        rows += [Row(f"threads_{threads}_{mode}", f"72 channels of 256 B, sending threads: {threads}",
                     "a second", ours, probe(name, f"{load} --mode {mode}")["messages_per_second"],
                     LOCKED_TARGETS.get(threads) if mode == "locked" else None)
                 for mode, name in BASELINES.items()]
    return rows


def sharing_rows() -> list[Row]:
    many = "--channels 1024 --size 4KiB --verify"
    rows = [Row(f"jain_{link}", f"Jain index of 1,024 verified channels, {link} with 1% loss", "",
                probe("channels", many, link=f"--link {link} --loss 1%")["jain_index"], target=at_least(0.95))
            for link in ("shm", "udp")]
    urgent = "--mix size=1KiB,priority=7 --mix channels=8,size=1MiB"
    return rows + [
        Row("urgent", "p99 of an urgent 1 KiB channel beside eight of 1 MiB, at 2 Gb/s", "us",
            probe("channels", urgent, link=SLOW, seconds=1)["mix1_p99_us"],
            probe(BASELINES["locked"], f"{urgent} --mode locked", link=SLOW, seconds=1)["mix1_p99_us"],
            at_most(0.25)),
        Row("weights", "How far the shares of weights 1 and 3 are from that ratio, at 2 Gb/s", "%",
            Probe("channels", weight_error)["percent"], target=at_most(10)),
    ]


def with_and_without_credits(depth: int, serve: str) -> list[Probe]:
    load = f"--channels 64 --size 16KiB --depth {depth}"
    return [probe(f"credits {state}", load, f"--credits {state} {serve}") for state in ("on", "off")]


def credit_rows() -> list[Row]:
    on, off = with_and_without_credits(8, f"--cache {BUDGET} --work 50us")
    rows = [
        Row("credits_peak", "Most unhandled with credits (64 channels of 16 KiB, 50 us each)", "B",
            on["server_peak_unhandled_bytes"], target=at_most(BUDGET)),
        Row("credits_off_peak", "The same without", "B", off["server_peak_unhandled_bytes"],
            target=at_least(2 * BUDGET)),
        Row("credits_busy", "The handler's busy share with credits", "", on["server_handler_busy"],
            target=at_least(0.6)),
        Row("credits_jain", "Jain index with credits", "", on["jain_index"], target=at_least(0.95)),
    ]
    for depth in (8, 128):
        on, off = with_and_without_credits(depth, "--read")
        title = f"Credits on, a handler that reads every byte, {depth} MiB outstanding"
        rows += [Row(f"credits_read_{depth}", title, "Gb/s", on["gbps"], off["gbps"]),
                 Row(f"credits_read_{depth}_p99", "Its p99", "us", on["p99_us"], off["p99_us"])]
    return rows


SECTION = Section(
    "Channels and credits",
    "`verbena perf` between two processes, over shared memory unless stated. The baselines are its modes on "
    "plain verbs, on the same device. A latency lasts from a send to the answer that follows its handling.",
    lambda: cost_rows() + bandwidth_rows() + thread_rows() + sharing_rows() + credit_rows(),
    order=60)

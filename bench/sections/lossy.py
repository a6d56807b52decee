from frame.hosts import hosts, verbs_streams
from frame.model import Probe, Row, Section, at_least
from frame.programs import helper, run, started
from frame.tools import perftest

PATH = "--link udp --delay 500us --rate 2Gbps"
WRITES = "ib_write_bw -D 4 -s 65536"


def on_real_path(name: str, percent: int) -> Probe:
    """The same path, made outside Verbena."""
    def measure() -> dict[str, float]:
        with hosts(2) as pair, started([helper("delay_line"), "500"]) as line:
            line.await_output("ready")
            for index, host in enumerate(pair):
                run(f"ip link set delay{index} mtu 9000 txqueuelen 10000 netns {host.pid}".split())
                host.bring_up(f"delay{index}")
                host.run(f"tc qdisc add dev delay{index} root tbf rate 2gbit burst 256k limit 4m")
                host.run("nft add table ip loss { chain in { type filter hook input priority 0 ; "
                         f"udp dport 4791 numgen random mod 100 lt {percent} drop ; }} ; }}")
            return {"Gb/s": verbs_streams(pair[0], pair[1:], "--size 64KiB --depth 128 --seconds 4")[0]}
    return Probe(name, measure)


def rows() -> list[Row]:
    clean = perftest(PATH, WRITES, "without loss")["Gb/s"]
    lossy = perftest(f"{PATH} --loss 1%", WRITES)["Gb/s"]
    unlimited = "ib_write_bw -s 65536 -n 30000"
    return [
        Row("fill", "No loss", "Gb/s", clean, Probe("the link", lambda: {"Gb/s": 2})["Gb/s"], at_least(0.85)),
        Row("kept", "1% loss", "Gb/s", lossy, clean, at_least(0.9)),
        Row("kept_real", "1% loss, on a real path", "Gb/s", on_real_path("Verbena", 1)["Gb/s"],
            on_real_path("without loss", 0)["Gb/s"], at_least(0.9)),
        Row("gain", "1% loss", "Gb/s", lossy,
            perftest(f"{PATH} --loss 1% --recovery go-back-n", WRITES, "go-back-N")["Gb/s"], at_least(1.3)),
        Row("lossless_cost", "No loss, delay or rate limit", "GB/s",
            perftest("--link udp", unlimited)["GB/s"],
            perftest("--link udp --recovery go-back-n", unlimited, "go-back-N")["GB/s"]),
    ]


SECTION = Section(
    "On a lossy path",
    f"`{WRITES}` with selective recovery, and `{PATH}` at both ends. "
    "Headers and framing take 2% of the link. The real path has the same figures from tbf, a relay "
    "between two TUN interfaces, and nftables; `verbena perf` sends there.",
    rows, order=15)
